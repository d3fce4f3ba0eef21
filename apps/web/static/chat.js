// The page of a session, and that of one that has yet to begin.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { changesView } from './changes.js'
import { composer } from './composer.js'
import { confirmDeletion } from './deleting.js'
import { backgroundDock, dock } from './dock.js'
import { draftOf } from './drafts.js'
import { placeName } from './format.js'
import { history } from './history.js'
import { said, t } from './i18n.js'
import { workspacePicker } from './pickers.js'
import { setupCard } from './setup.js'
import { topBar } from './sidebar.js'
import { route, sessionPath, state } from './state.js'
import { trajectory } from './trajectory.js'
import { badge, button, closeDialog, form, iconButton, openDialog } from './ui.js'

/** @param {{overview: Overview}} props */
export const newChatPage = ({ overview }) => [
  topBar(h('h1', null, t('New session'))),
  h('div', { class: 'welcome' }, h('div', { class: 'column' },
    overview.needsKey ? setupCard() : h('h2', null, t('What shall we work on?')),
    workspacePicker({ overview }),
    composer({ overview, session: '' }))),
]

/** @param {{overview: Overview}} props */
export function sessionPage({ overview }) {
  const session = state.session, { tab } = route(), chat = tab !== 'trajectory' && tab !== 'changes'
  if (!session) return [topBar(), h('div', { class: 'grow' }), chat && dock({ overview, id: route().session })]
  const { header, problem, elsewhere } = session.status
  const hasDock = header.id || draftOf(session.id) // A draft outlasts a session that was deleted elsewhere.
  return [
    sessionBar({ session, chat }),
    elsewhere && h('div', { class: 'banner' }, t('Another dsh is running this session.')),
    problem && h('div', { class: 'banner', role: 'alert' }, said(problem)),
    chat && history({ session }),
    tab === 'changes' && changesView({ session }),
    tab === 'trajectory' && trajectory(session),
    chat ? hasDock && dock({ overview, id: session.id, session }) : backgroundDock({ session }),
  ]
}

/** @param {{session: Session, chat: boolean}} props */
function sessionBar({ session, chat }) {
  const { header, title, plan } = session.status
  const path = sessionPath(session.id), child = header.origin === 'subagent'
  const remove = () => confirmDeletion({ session: session.id, title })
  return topBar(
    h('h1', { class: 'clip' }, title || (child ? t('Subagent') : t('Untitled'))),
    child && title && badge({ text: t('Subagent') }),
    header.plugin && badge({ text: header.plugin }),
    !child && header.id && iconButton({ icon: 'pencil', label: t('Rename'), onclick: () => rename(session) }),
    header.cwd && h('span', { class: header.cwd.startsWith('/') ? 'muted wide' : 'muted clip', title: header.cwd }, placeName(header.cwd)),
    plan && badge({ text: t('Plan mode'), tone: 'busy' }),
    h('span', { class: 'grow' }),
    header.parentSession &&
      h('a', { class: 'parent', href: sessionPath(header.parentSession) }, child ? t('Parent') : t('Forked from')),
    h('nav', { class: 'tabs' },
      h('a', { href: path, 'aria-current': chat && 'page' }, t('Chat')),
      !child && h('a', { href: `${path}/changes`, 'aria-current': route().tab === 'changes' && 'page' }, t('Changes')),
      h('a', { href: `${path}/trajectory`, 'aria-current': route().tab === 'trajectory' && 'page' }, t('Trajectory'))),
    iconButton({ icon: 'download', label: t('Export'), onclick: () => offerExport(session.id) }),
    !child && header.id && iconButton({ icon: 'trash', label: t('Delete'), kind: 'wide', onclick: remove }))
}

/** @param {Session} session */
function rename({ id: session, status }) {
  /** @param {(name: string) => string} value */
  async function onsubmit(value) {
    if (await act('rename', { session, title: value('title') })) closeDialog()
  }
  const body = () => form({ class: 'line', onsubmit },
    h('input', {
      name: 'title', class: 'grow', required: true, autofocus: true, defaultValue: status.title,
      'aria-label': t('Rename'),
    }),
    h('button', { class: 'primary' }, t('Save')))
  openDialog({ title: t('Rename'), body })
}

/** @param {string} session */
function offerExport(session) {
  /** @param {boolean} markdown */
  async function save(markdown) {
    closeDialog()
    const file = await act('export', { session, markdown })
    if (!file) return
    const href = URL.createObjectURL(new Blob([file.text]))
    Object.assign(document.createElement('a'), { href, download: session + (markdown ? '.md' : '.jsonl') }).click()
    setTimeout(() => URL.revokeObjectURL(href), 60_000)
  }
  const body = () => h('div', { class: 'line' },
    button({ label: t('The conversation, as Markdown'), onclick: () => save(true) }),
    button({ label: t('The whole log, as JSONL'), onclick: () => save(false) }))
  openDialog({ title: t('Export'), body })
}
