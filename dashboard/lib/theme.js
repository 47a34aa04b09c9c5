// Light or dark: as the system has it, until the user chooses. The choice is kept in a cookie,
// which unlike other storage outlasts a change of port.

const root = document.documentElement;

export function restoreTheme() {
  const theme = /(?:^|; )ferry-theme=(light|dark)/.exec(document.cookie)?.[1];
  if (theme) root.dataset.theme = theme;
}

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  root.dataset.theme = theme;
  // Choosing what the system has goes back to following it.
  const seconds = theme === system ? 0 : 365 * 86400;
  document.cookie = `ferry-theme=${theme}; max-age=${seconds}; samesite=strict`;
}
