// The "More replays" buttons of a page's investigations.
"use strict";

function enableReplays(page, source) {
  page.addEventListener("click", async (event) => {
    const button = event.target.closest("[data-replay]");
    if (!button) return;
    const section = button.closest(".why");
    const note = section.querySelector(".replay-note");
    if (button.ariaDisabled === "true") {
      note.classList.replace("quiet", "notice"); // it holds the reason already
      note.scrollIntoView({ block: "nearest" });
      return;
    }
    const buttons = all(section, "[data-replay]");
    const suspect = button.closest("tr").querySelector("th").textContent;
    for (const each of buttons) each.ariaDisabled = "true";
    note.textContent = `Replaying with and without ${suspect}…`;
    try {
      const fresh = await source.replay(page.dataset.key, section.id, button.dataset.replay);
      showReplayed(page, fresh, section.id, button.dataset.replay);
    } catch (error) {
      for (const each of buttons) each.ariaDisabled = null;
      note.className = "notice alarm replay-note";
      note.textContent = error.message;
    }
  });
}

function showReplayed(page, fresh, id, suspect) {
  for (const selector of [`.why[id="${id}"]`, `[data-conclusion="${id}"]`]) {
    page.querySelector(selector)?.replaceWith(fresh.querySelector(selector));
  }
  const section = page.querySelector(`.why[id="${id}"]`);
  const button = section.querySelector(`[data-replay="${suspect}"]`);
  button.closest("tr").classList.add("updated");
  button.focus({ preventScroll: true });
  section.querySelector(".replay-note").textContent = "The new replays are counted in, and stored.";
}
