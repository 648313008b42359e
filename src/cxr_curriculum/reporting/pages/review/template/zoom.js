// Zooms and pans `sheet` within `frame`: by pinch, drag, wheel, or a tap or double tap that switches between close and whole.
function zoomable(frame, sheet) {
  const [TAP_SCALE, MOST_SCALE, TAP_PIXELS, DOUBLE_TAP_MS] = [2.5, 8, 8, 500];
  const pointers = new Map();
  let [scale, x, y, travelled, lastTap] = [1, 0, 0, 0, -Infinity];
  const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

  function place(event) {
    const box = frame.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }

  // The middle of the whole sheet is the gap between two images, so zooming starts from the first one's.
  function centre() {
    const parts = (scale === 1 && sheet.childElementCount) || 1;
    return { x: frame.clientWidth / parts / 2, y: frame.clientHeight / 2 };
  }

  // What lay under `from` comes to lie under `to`, as far as the sheet still fills the frame.
  function move(factor, from = centre(), to = from) {
    const next = clamp(scale * factor, 1, MOST_SCALE);
    x = clamp(to.x - ((from.x - x) * next) / scale, frame.clientWidth * (1 - next), 0);
    y = clamp(to.y - ((from.y - y) * next) / scale, frame.clientHeight * (1 - next), 0);
    scale = next;
    sheet.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
    frame.classList.toggle("magnified", scale > 1);
  }

  function grip() {
    const [one, other = one] = pointers.values();
    return { x: (one.x + other.x) / 2, y: (one.y + other.y) / 2, span: Math.hypot(one.x - other.x, one.y - other.y) };
  }

  frame.onpointerdown = (event) => {
    if (event.button) return;
    travelled = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, place(event));
    frame.setPointerCapture(event.pointerId);
  };
  frame.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const before = grip();
    pointers.set(event.pointerId, place(event));
    const after = grip();
    travelled += Math.hypot(after.x - before.x, after.y - before.y);
    move(before.span ? after.span / before.span : 1, before, after);
  };
  frame.onpointerup = (event) => {
    if (!pointers.delete(event.pointerId) || travelled >= TAP_PIXELS) return;
    if (performance.now() - lastTap > DOUBLE_TAP_MS) move(scale > 1 ? 0 : TAP_SCALE, place(event));
    lastTap = performance.now();
  };
  frame.onpointercancel = (event) => pointers.delete(event.pointerId);
  frame.onwheel = (event) => {
    event.preventDefault();
    move(Math.exp(-event.deltaY / 400), place(event));
  };
  new ResizeObserver(() => move(1)).observe(frame);
  return { by: (factor) => move(factor), reset: () => move(0) };
}
