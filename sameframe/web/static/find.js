// Search by picture. The file stays in the browser, and is sent again when the dial moves.
import { ask, filler, onDial } from "./site.js";

const [input, chosen, prompt, found] = ["file", "chosen", "prompt", "found"].map((id) => document.getElementById(id));
let file;

const search = filler(found, () => ask(`/find?tolerance=${dial.value}`, { method: "POST", body: file }));
const dial = onDial(() => file && search());

function choose(files) {
  if (!files.length) return;
  [file] = files;
  URL.revokeObjectURL(chosen.src);
  chosen.hidden = true; // until the browser has shown that it can draw this kind of file
  chosen.src = URL.createObjectURL(file);
  Object.assign(prompt, { textContent: file.name, hidden: false });
  search();
}

chosen.addEventListener("load", () => ([chosen.hidden, prompt.hidden] = [false, true]));
input.addEventListener("change", () => choose(input.files));
addEventListener("paste", (event) => choose(event.clipboardData.files));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  choose(event.dataTransfer.files);
});
