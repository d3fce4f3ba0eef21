// Workspaces and their sessions, with search.
import { h } from './vendor/preact.js'
import { call } from './api.js'
import { ago, baseName } from './format.js'
import { t } from './i18n.js'
import { fresh } from './pickers.js'
import { go, redraw, route, sessionPath, set, state } from './state.js'
import { dot, icon, iconButton, memo } from './ui.js'

let query = ''
/** @type {Listed[] | undefined} */
let hits

/** @param {string} text */
async function search(text) {
  query = text
  const found = text.trim() ? await call('search', { text }).catch(() => []) : undefined
  if (query === text) hits = found
  redraw()
}

/** The bar at the top of a page. @param {Child[]} children */
export const topBar = (...children) =>
  h('header', { class: 'top' }, iconButton({ icon: 'menu', label: t('Sessions'), onclick: () => set({ menu: true }), kind: 'phone' }), children)

/** @param {Overview} overview */
export function sidebar(overview) {
  const { page, session } = route()
  return h('aside', { class: state.menu ? 'sidebar out' : 'sidebar' },
    h('div', { class: 'brand' }, h('img', { src: import.meta.resolve('./icon.svg'), alt: '' }), 'dsh'),
    h('a', { class: 'nav', href: '/', title: 'Alt+N', 'aria-current': page === '' && 'page' }, icon('plus'), t('New session')),
    h('label', { class: 'search' }, icon('search'),
      h('input', { id: 'search', type: 'search', placeholder: t('Search'), 'aria-label': t('Search'), title: 'Ctrl+K', oninput: event => search(event.currentTarget.value) })),
    h('nav', { 'aria-label': t('Sessions') },
      overview.problem && h('p', { class: 'problem' }, overview.problem),
      memo({ key: 'list', deps: [hits ?? overview.sessions, session, Math.floor(Date.now() / 60_000)], view: () => workspaces(hits ?? overview.sessions, session) })),
    h('a', { class: 'nav', href: '/plugins', 'aria-current': page === 'plugins' && 'page' }, icon('blocks'), t('Plugins')),
    h('a', { class: 'nav', href: '/settings', 'aria-current': page === 'settings' && 'page' }, icon('sliders'), t('Settings'),
      overview.needsKey && dot({ tone: 'warn', label: t('Connect a model') })))
}

/** @param {Listed[]} sessions @param {string} current */
function workspaces(sessions, current) {
  if (!sessions.length) return h('p', { class: 'empty' }, hits ? t('Nothing found') : t('No sessions yet'))
  return [...Map.groupBy(sessions, session => session.header.cwd ?? '')].map(([cwd, list]) => h('section', { key: cwd },
    h('h2', { title: cwd }, icon('folder'), h('span', { class: 'clip' }, baseName(cwd)),
      iconButton({ icon: 'plus', label: t('New session here'), onclick: () => {
        fresh.cwd = cwd
        go('/')
      } })),
    list.map(({ header: { id }, title, updatedAt, running, waiting, problem, snippet }) =>
      h('a', { key: id, class: 'session', href: sessionPath(id), 'aria-current': id === current && 'page' },
        h('span', { class: 'clip' }, title || t('Untitled')),
        problem ? dot({ tone: 'bad', label: problem }) : waiting ? dot({ tone: 'warn', label: t('Waiting for you') }) : running ? dot({ tone: 'busy', label: t('Running') }) : h('time', null, ago(updatedAt)),
        snippet && snippet !== title && h('small', null, snippet)))))
}
