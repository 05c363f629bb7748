// The "More replays" buttons of a page's investigations.
"use strict";

/** Shows the progress of `replay`, which resolves to the run's page with the new replays in it. */
async function runReplays(button, replay) {
  const section = button.closest(".why");
  const note = section.querySelector(".replay-note");
  if (button.ariaDisabled === "true") {
    note.classList.replace("quiet", "notice"); // it holds the reason already
    note.scrollIntoView({ block: "nearest" });
    return;
  }
  const buttons = all(section, "[data-replay]");
  for (const each of buttons) each.ariaDisabled = "true";
  note.className = "quiet replay-note";
  note.textContent = `Replaying with and without ${button.closest("tr").querySelector("th").textContent}…`;
  try {
    const page = await replay(section.id, button.dataset.replay);
    showReplayed(page.querySelector(`.why[id="${section.id}"]`), button.dataset.replay);
  } catch (error) {
    for (const each of buttons) each.ariaDisabled = null;
    note.className = "notice alarm replay-note";
    note.textContent = `No replay was added: ${error.message}`;
    note.scrollIntoView({ block: "nearest" });
  }
}

function showReplayed(section, suspect) {
  const button = section.querySelector(`[data-replay="${suspect}"]`);
  button.closest("tr").classList.add("updated");
  button.focus({ preventScroll: true });
  section.querySelector(".replay-note").textContent = "The new replays are counted in, and stored.";
}
