// The switch between light and dark, which is remembered.
"use strict";

// The viewer gets a new port at each launch, and only a cookie goes to every port. A file has none.
const THEME = "upriver-theme";
const usesCookie = "served" in document.body.dataset;

function storedTheme() {
  return usesCookie
    ? document.cookie.match(`${THEME}=(light|dark)`)?.[1]
    : stored("localStorage", THEME);
}

function switchTheme() {
  const style = document.documentElement.style;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark");
  if (usesCookie) document.cookie = `${THEME}=${theme}; path=/; max-age=31536000; samesite=strict`;
  else stored("localStorage", THEME, theme);
}

document.documentElement.style.colorScheme = storedTheme() ?? "";
document.getElementById("theme").addEventListener("click", switchTheme);
