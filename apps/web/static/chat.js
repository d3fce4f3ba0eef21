// The page of a session, and that of one that has yet to begin.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { asks } from './asks.js'
import { composer } from './composer.js'
import { baseName } from './format.js'
import { goalBar } from './goal.js'
import { followEnd, history, isFollowing } from './history.js'
import { said, t } from './i18n.js'
import { workspacePicker } from './pickers.js'
import { setupCard } from './settings.js'
import { topBar } from './sidebar.js'
import { route, sessionPath, state } from './state.js'
import { trajectory } from './trajectory.js'
import { badge, button, closeDialog, dot, fold, form, icon, iconButton, openDialog } from './ui.js'

/** @param {Overview} overview */
export const newChatPage = overview => [
  topBar(h('h1', null, t('New session'))),
  h('div', { class: 'welcome' }, h('div', { class: 'column' },
    overview.needsKey ? setupCard() : h('h2', null, t('What shall we work on?')),
    workspacePicker(overview),
    composer(overview))),
]

/** @param {Overview} overview */
export function sessionPage(overview) {
  const session = state.session
  if (!session) return topBar()
  const { header, title, problem, plan } = session.status
  const path = sessionPath(session.id), chat = route().tab !== 'trajectory', child = header.origin === 'subagent'
  return [
    topBar(
      h('h1', { class: 'clip' }, title || (child ? t('Subagent') : t('Untitled'))),
      !child && header.id && iconButton({ icon: 'pencil', label: t('Rename'), onclick: () => rename(session) }),
      header.cwd && h('span', { class: 'muted wide', title: header.cwd }, baseName(header.cwd)),
      plan && badge({ text: t('Plan mode'), tone: 'busy' }),
      h('span', { class: 'grow' }),
      header.parentSession && h('a', { class: 'parent', href: sessionPath(header.parentSession) }, child ? t('Parent') : t('Forked from')),
      h('nav', { class: 'tabs' },
        h('a', { href: path, 'aria-current': chat && 'page' }, t('Chat')),
        h('a', { href: `${path}/trajectory`, 'aria-current': !chat && 'page' }, t('Trajectory'))),
      iconButton({ icon: 'download', label: t('Export'), onclick: () => offerExport(session.id) })),
    session.status.elsewhere && h('div', { class: 'banner' }, t('Another dsh is running this session.')),
    problem && h('div', { class: 'banner', role: 'alert' }, said(problem)),
    chat ? [history(session), header.id && dock(overview, session)] : trajectory(session),
  ]
}

/** @param {Session} session */
const rename = session => openDialog({ title: t('Rename'), body: () =>
  form({ class: 'line', onsubmit: async value => (await act('rename', { session: session.id, title: value('title') })) && closeDialog() },
    h('input', { name: 'title', class: 'grow', required: true, autofocus: true, defaultValue: session.status.title, 'aria-label': t('Rename') }),
    h('button', { class: 'primary' }, t('Save'))) })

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
  openDialog({ title: t('Export'), body: () => h('div', { class: 'line' },
    button({ label: t('The conversation, as Markdown'), onclick: () => save(true) }), button({ label: t('The whole log, as JSONL'), onclick: () => save(false) })) })
}

/** All that sits between the conversation and the bottom of the page. @param {Overview} overview @param {Session} session */
function dock(overview, { id: session, status }) {
  const { header, goal, todos, queue, jobs } = status
  return h('div', { class: 'dock' }, h('div', { class: 'column' },
    !isFollowing() && iconButton({ icon: 'down', label: t('Go to the end'), onclick: followEnd, kind: 'to-end' }),
    h('div', { class: 'stack' },
      asks(status.asks),
      goal && goalBar(session, goal),
      todos.length > 0 && todoList(status),
      jobs.map(({ id, label }) => h('div', { key: id, class: 'strip line job' },
        dot({ tone: 'busy', label: t('Running') }), h('code', null, id), h('span', { class: 'clip grow' }, label), button({ label: t('Stop'), onclick: () => act('kill', { session, id }), kind: 'plain' }))),
      queue.map(({ id, text, steer }) => h('div', { key: id, class: 'strip line queued' },
        badge({ text: steer ? t('Next step') : t('Queued') }), h('span', { class: 'clip grow' }, text),
        (!steer || !status.running) && button({ label: status.running ? t('Steer') : t('Send now'), onclick: () => act('unqueue', { session, id, steer: true }), kind: 'plain' }),
        iconButton({ icon: 'close', label: t('Remove'), onclick: () => act('unqueue', { session, id }) }))),
      overview.needsKey && h('a', { class: 'strip line', href: '/settings' }, dot({ tone: 'warn', label: '' }), t('Connect a model'))),
    header.origin === 'subagent' ? h('p', { class: 'empty' }, t('Only its parent can write to a subagent.')) : composer(overview, session, status)))
}

/** It is open while there is something left to do, unless a question needs the room. @param {Status} status */
function todoList({ todos, asks }) {
  const done = todos.filter(todo => todo.status === 'completed').length
  const marks = { completed: () => icon('check'), in_progress: () => dot({ tone: 'busy', label: t('Running') }), pending: () => dot({ tone: '', label: t('Waiting') }) }
  return fold({
    class: 'strip todos',
    open: done < todos.length && !asks.length,
    summary: [icon('list'), h('strong', null, t('Todos')), h('span', { class: 'muted grow' }, t('{0} of {1} done', done, todos.length))],
    body: () => h('ul', null, todos.map(({ status, content }) => h('li', { class: status }, (marks[status] ?? marks.pending)(), content))),
  })
}
