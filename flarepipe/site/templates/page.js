// The page is static, so only the reader's clock can tell that it has run out.
function markAge() {
  const now = Date.now();
  for (const element of document.querySelectorAll("[data-until]")) {
    element.classList.toggle("expired", now >= Date.parse(element.dataset.until));
  }
  for (const element of document.querySelectorAll("[data-since]")) {
    const hours = (now - Date.parse(element.dataset.since)) / 3.6e6;
    const age = hours < 1 ? `${Math.floor(hours * 60)} min` : hours < 72 ? `${Math.round(hours)} h`
      : `${Math.round(hours / 24).toLocaleString("en")} days`;
    element.textContent = hours < 0 ? "" : `(${element.dataset.lead ?? ""}${age} ago)`;
  }
}
markAge();
setInterval(markAge, 30000);

// Newer browsers do this by themselves.
function revealTarget() {
  const target = document.querySelector(":target");
  const details = target?.closest("details");
  if (details && !details.open) {
    details.open = true;
    target.scrollIntoView();
  }
}
revealTarget();
addEventListener("hashchange", revealTarget);
