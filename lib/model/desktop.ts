const LINUX =
  /^(x|xorg|xwayland|gnome-(shell|remote).*|mutter.*|kwin.*|plasmashell|ksmserver|kded\d|cinnamon|xfwm4|marco|compiz|picom|sway|hyprland|weston|gdm.*|sddm.*|lightdm|xdg-desktop-por.*)$/;
const WINDOWS =
  /^(system|(dwm|csrss|winlogon|logonui|explorer|lockapp|search(host|app|ui)|(textinput|shell|applicationframe|\w+experience)host)\.exe)$/;

/** Whether a program draws the desktop: it holds memory by design, and ending it ends the user's session. */
export function isDesktop(path: string | null): boolean {
  const name = path?.split(/[\\/]/).at(-1)?.toLowerCase() ?? '';
  return LINUX.test(name) || WINDOWS.test(name);
}
