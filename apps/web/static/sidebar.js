// Workspaces and their sessions, with search.
import { h } from './vendor/preact.js'
import { call, Refused, report } from './api.js'
import { confirmDeletion } from './deleting.js'
import { ago, placeName } from './format.js'
import { t } from './i18n.js'
import { fresh } from './pickers.js'
import { placePath } from './place.js'
import { slotLinks } from './slots.js'
import { changes, go, redraw, route, sessionPath, set, state } from './state.js'
import { badge, dot, icon, iconButton, memo } from './ui.js'

let query = ''
/** @type {Listed[] | undefined} */
let hits

/** @param {string} text */
async function search(text) {
  query = text
  /** A text with no word in it is refused, and finds nothing. @param {unknown} error */
  const failed = error => (error instanceof Refused ? [] : report(error))
  const found = text.trim() ? await call('search', { text }).catch(failed) : undefined
  if (query === text) hits = found
  redraw()
}

changes.addEventListener('deleted', () => search(query))

/** The bar at the top of a page. @param {Child[]} children */
export const topBar = (...children) => h('header', { class: 'top' },
  iconButton({ icon: 'menu', label: t('Sessions'), kind: 'phone', onclick: () => set({ menu: true }) }), children)

/** @param {{overview: Overview}} props */
export function sidebar({ overview }) {
  const { page, session: current } = route()
  const sessions = hits ?? overview.sessions, minute = Math.floor(Date.now() / 60_000)
  /** @param {string} name */
  const link = name => ({ class: 'nav', href: `/${name}`, 'aria-current': page === name && 'page' })
  return h('aside', { class: state.menu ? 'sidebar out' : 'sidebar' },
    h('div', { class: 'brand' }, h('img', { src: import.meta.resolve('./icon.svg'), alt: '' }), 'dsh'),
    h('a', { ...link(''), title: 'Alt+N' }, icon('plus'), t('New session')),
    h('label', { class: 'search' }, icon('search'),
      h('input', {
        id: 'search', type: 'search', placeholder: t('Search'), 'aria-label': t('Search'), title: 'Ctrl+K',
        oninput: event => search(event.currentTarget.value),
      })),
    h('nav', { 'aria-label': t('Sessions') },
      overview.problem && h('p', { class: 'problem' }, overview.problem),
      memo({ key: 'list', deps: [sessions, current, minute], view: () => workspaces({ sessions, current }) })),
    slotLinks(),
    h('a', link('plugins'), icon('blocks'), t('Plugins')),
    h('a', link('settings'), icon('sliders'), t('Settings'),
      overview.needsKey && dot({ tone: 'warn', label: t('Connect a model') })))
}

/** @param {{sessions: Listed[], current: string}} props */
function workspaces({ sessions, current }) {
  if (!sessions.length) return h('p', { class: 'empty' }, hits ? t('Nothing found') : t('No sessions yet'))
  /** @param {string} cwd */
  function beginIn(cwd) {
    fresh.cwd = cwd
    go('/')
  }
  return [...Map.groupBy(sessions, session => session.header.cwd ?? '')].map(([cwd, list]) => h('section', { key: cwd },
    h('h2', { title: cwd }, icon('folder'), h('span', { class: 'clip' }, placeName(cwd)),
      iconButton({ icon: 'plus', label: t('New session here'), onclick: () => beginIn(cwd) })),
    list.map(listed => sessionRow({ listed, current }))))
}

/** @param {{listed: Listed, current: string}} props */
function sessionRow({ listed, current }) {
  const { header: { id: session, plugin }, title, snippet, seq } = listed
  const href = seq === undefined ? sessionPath(session) : placePath(session, { seq, words: query })
  const remove = () => confirmDeletion({ session, title })
  return h('div', { key: session, class: 'listed' },
    h('a', { class: 'session', href, 'aria-current': session === current && 'page' },
      h('span', { class: 'clip' }, title || t('Untitled')),
      plugin && badge({ text: plugin }),
      sessionMark(listed),
      snippet && snippet !== title && h('small', null, snippet)),
    iconButton({ icon: 'trash', label: t('Delete'), kind: 'hover', onclick: remove }))
}

/** @param {Listed} listed */
function sessionMark({ problem, waiting, running, updatedAt }) {
  if (problem) return dot({ tone: 'bad', label: problem })
  if (waiting) return dot({ tone: 'warn', label: t('Waiting for you') })
  return running ? dot({ tone: 'busy', label: t('Running') }) : h('time', null, ago(updatedAt))
}
