// The frame of the page, and what works on all of it: links and dropped files.
import { h, render } from './vendor/preact.js'
import { newChatPage, sessionPage } from './chat.js'
import { skipLink, toastList } from './frame.js'
import { framedPage } from './framed.js'
import { afterDraw } from './history.js'
import { language, t } from './i18n.js'
import { takeImages } from './images.js'
import { installAll } from './install.js'
import './keys.js'
import { pluginsPage } from './plugins.js'
import { settingsPage, theme } from './settings.js'
import { sidebar } from './sidebar.js'
import { applyTheme, panelView, statusBar } from './slots.js'
import { address, changes, go, redraw, route, set, state } from './state.js'
import { closeDialog, icon, iconButton } from './ui.js'

let dragging = false

/** @param {Overview} overview */
function page(overview) {
  switch (route().page) {
    case 's': return sessionPage({ overview })
    case 'plugins': return pluginsPage(overview)
    case 'settings': return settingsPage(overview)
    case 'pages': return framedPage()
    default: return newChatPage({ overview })
  }
}

function app() {
  const { overview, connection, dialog, menu } = state
  return [
    skipLink(),
    overview && sidebar({ overview }),
    menu && h('div', { class: 'scrim', onclick: () => set({ menu: false }) }),
    h('main', null,
      connection === 'lost' && h('div', { class: 'banner', role: 'alert' }, t('The connection to dsh is lost. Reconnecting…')),
      connection === 'signed-out' && h('div', { class: 'banner', role: 'alert' }, t('Signed out, because dsh has restarted. Open the link that it printed.')),
      !dialog && toastList(),
      overview && page(overview),
      statusBar()),
    panelView(),
    dialog && h('dialog', { 'aria-label': dialog.title, ref: element => void (element && !element.open && queueMicrotask(() => element.showModal())), onclose: closeDialog },
      h('header', null, h('h2', null, dialog.title), iconButton({ icon: 'close', label: t('Close'), onclick: closeDialog })),
      h('div', { class: 'body' }, dialog.body()), toastList()),
    dragging && h('div', { class: 'dropping' }, icon('blocks'), document.getElementById('message')
      ? t('Drop an image to attach it, or a .wasm file to load it')
      : t('Drop a .wasm file to load it')),
  ]
}

changes.addEventListener('draw', () => {
  const waiting = state.overview?.sessions.some(session => session.waiting)
  document.title = (waiting ? '● ' : '') + (state.session?.status.title || 'dsh')
  document.documentElement.lang = language()
  document.documentElement.dataset.theme = theme()
  applyTheme()
  render(app(), document.body)
  afterDraw()
})

addEventListener('popstate', () => go(address()))
addEventListener('storage', redraw)

addEventListener('click', event => {
  const link = event.target instanceof Element && event.target.closest('a')
  if (!link || !link.href || link.target || link.download || event.metaKey || event.ctrlKey || event.shiftKey) return
  event.preventDefault()
  go(link.pathname + link.hash)
})

for (const type of /** @type {const} */ (['dragover', 'dragleave', 'drop'])) {
  addEventListener(type, event => {
    if (!event.dataTransfer?.types.includes('Files')) return
    event.preventDefault()
    dragging = type === 'dragover'
    if (type === 'drop') installAll(takeImages([...event.dataTransfer.files]))
    redraw()
  })
}

document.body.replaceChildren()
redraw()
