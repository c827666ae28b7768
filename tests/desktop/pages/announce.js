// Sets the title once the page has been painted, and so takes clicks.
function announce(title, frames = 5) {
  if (frames === 0) document.title = title;
  else requestAnimationFrame(() => announce(title, frames - 1));
}
