// The tuning page. A tolerance can be applied only once its preview is on the screen.
import { ask, filler, onDial, post, say } from "./site.js";

const [plots, preview, apply] = ["plots", "preview", "apply"].map((id) => document.getElementById(id));
const fill = filler(preview, () => ask(`/tuning/preview?tolerance=${dial.value}`));

const dial = onDial(async () => {
  apply.disabled = true;
  await fill();
  const unseen = preview.ariaBusy === "true" || preview.querySelector(".fault");
  apply.disabled = Boolean(unseen) || Number(dial.value) === Number(dial.defaultValue);
});

apply.addEventListener("click", async () => {
  apply.disabled = dial.disabled = true;
  try {
    await post("/api/policy", { tolerance: Number(dial.value) });
    location.reload();
  } catch (error) {
    say(error.message);
    apply.disabled = dial.disabled = false;
  }
});

filler(plots, () => ask("/tuning/plots"))();
