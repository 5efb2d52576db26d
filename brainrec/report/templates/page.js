// The page reads without this. It holds no user's text, and writes none as markup.

// A figure downloads as the page's own drawing of it, so that the file need not be held twice.
for (const link of document.querySelectorAll("a.svg")) {
  const drawing = new XMLSerializer().serializeToString(link.closest("figure").querySelector("svg"));
  link.href = URL.createObjectURL(new Blob([drawing], { type: "image/svg+xml" }));
  link.hidden = false;
}

for (const search of document.querySelectorAll("input[type=search]")) {
  const cards = search.closest("details").querySelectorAll(".card");
  search.hidden = false;
  search.addEventListener("input", () => {
    const wanted = search.value.toLowerCase();
    for (const card of cards) {
      const name = card.querySelector("b").textContent.toLowerCase();
      card.classList.toggle("unmatched", !name.includes(wanted));
    }
  });
}

let folded = [];
addEventListener("beforeprint", () => {
  folded = document.querySelectorAll("details:not([open])");
  for (const part of folded) part.open = true;
});
addEventListener("afterprint", () => {
  for (const part of folded) part.open = false;
});
