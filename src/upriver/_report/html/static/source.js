// Where pages come from: the report's own templates, or the viewer. Each is one <article>.
"use strict";

class FileSource {
  live = false;
  #loaded = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

  async list() {
    return this.#copy("list");
  }

  /** Resolves to null for a run whose page was left out. */
  async run(key) {
    await this.#loaded;
    return this.#copy(key);
  }

  async onlyRun() {
    await this.#loaded;
    return document.querySelector("template[data-run]").dataset.run;
  }

  #copy(name) {
    const template = document.getElementById(`page-${name}`);
    return template && fillTemplate(template, {});
  }
}

class ServerSource {
  live = true;

  /** This and `run` resolve to null if the page still has the version `known`. */
  list(known = "") {
    return this.#request("GET", `runs?known=${known}`);
  }

  /** Nothing is left out of the step with the number `whole`. */
  run(key, known = "", whole = "") {
    return this.#request("GET", `runs/${encodeURIComponent(key)}?known=${known}&whole=${whole}`);
  }

  cancelReplays() {
    return this.#request("POST", "cancel");
  }

  /** Resolves once the replays have ended. */
  replay(key, investigation, suspect) {
    return this.#request("POST", `runs/${key}/replays/${investigation}/${suspect}`);
  }

  // Unlike fetch, XMLHttpRequest parses the reply itself, so no string is ever taken for markup.
  #request(method, path) {
    return new Promise((resolve, reject) => {
      const request = new XMLHttpRequest();
      request.open(method, path);
      request.responseType = "document";
      request.onerror = () => reject(new Error("The viewer has stopped."));
      request.onload = () => {
        const body = request.response?.body;
        if (request.status === 204) return resolve(null);
        if (request.status !== 200)
          return reject(new Error(body?.textContent || `The viewer answered ${request.status}.`));
        const page = document.adoptNode(body.firstElementChild);
        page.dataset.version = request.getResponseHeader("Upriver-Version");
        resolve(page);
      };
      request.send();
    });
  }
}
