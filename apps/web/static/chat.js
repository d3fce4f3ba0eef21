// The page of a session, and that of one that has yet to begin.
import { h } from './vendor/preact.js'
import { act, showFrom } from './api.js'
import { asks } from './asks.js'
import { composer, workspacePicker } from './composer.js'
import { baseName } from './format.js'
import { goalBar } from './goal.js'
import { relayed, t } from './i18n.js'
import { draftView, itemView } from './items.js'
import { runCard } from './runs.js'
import { setupCard } from './settings.js'
import { topBar } from './sidebar.js'
import { changes, redraw, route, sessionPath, state } from './state.js'
import { trajectory } from './trajectory.js'
import { badge, button, closeDialog, dot, fold, form, icon, iconButton, memo, openDialog } from './ui.js'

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
      !child && header.id && iconButton('pencil', t('Rename'), () => rename(session)),
      header.cwd && h('span', { class: 'muted wide', title: header.cwd }, baseName(header.cwd)),
      plan && badge(t('Plan mode'), 'busy'),
      h('span', { class: 'grow' }),
      header.parentSession && h('a', { class: 'parent', href: sessionPath(header.parentSession) }, child ? t('Parent') : t('Forked from')),
      h('nav', { class: 'tabs' },
        h('a', { href: path, 'aria-current': chat && 'page' }, t('Chat')),
        h('a', { href: `${path}/trajectory`, 'aria-current': !chat && 'page' }, t('Trajectory'))),
      iconButton('download', t('Export'), () => offerExport(session.id))),
    session.status.elsewhere && h('div', { class: 'banner' }, t('Another dsh is running this session.')),
    problem && h('div', { class: 'banner', role: 'alert' }, relayed(problem)),
    chat ? [history(session), header.id && dock(overview, session)] : trajectory(session),
  ]
}

/** @param {Session} session */
const rename = session => openDialog(t('Rename'), () =>
  form({ class: 'line' }, async value => (await act('rename', { session: session.id, title: value('title') })) && closeDialog(),
    h('input', { name: 'title', class: 'grow', required: true, autofocus: true, defaultValue: session.status.title, 'aria-label': t('Rename') }),
    h('button', { class: 'primary' }, t('Save'))))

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
  openDialog(t('Export'), () => h('div', { class: 'line' },
    button(t('The conversation, as Markdown'), () => save(true)), button(t('The whole log, as JSONL'), () => save(false))))
}

const pageItems = 80
/** How the list is scrolled: to its end, or to some distance from that. */
const scroll = { following: true, fromEnd: 0, from: 0, top: 0 }

changes.addEventListener('route', () => { scroll.following = true })

export function followEnd() {
  scroll.following = true
  redraw()
}

/** Keeps the end in view or, when a page has been added above, what was being read. */
export function afterDraw() {
  const list = document.getElementById('history'), session = state.session
  if (!list || !session) return
  if (scroll.following) {
    list.scrollTop = list.scrollHeight
    if (session.items.length - session.from > 5 * pageItems) showFrom(session.items.length - 2 * pageItems)
  } else if (session.from !== scroll.from) {
    list.scrollTop = list.scrollHeight - scroll.fromEnd
  }
  Object.assign(scroll, { from: session.from, top: list.scrollTop, fromEnd: list.scrollHeight - list.scrollTop })
}

/** @param {Session} session */
function history(session) {
  const earlier = () => showFrom(Math.max(0, session.from - pageItems))
  /** @param {{currentTarget: HTMLElement}} event */
  function onscroll({ currentTarget: list }) {
    const fromEnd = list.scrollHeight - list.scrollTop
    const following = fromEnd - list.clientHeight < 8 || scroll.following && list.scrollTop >= scroll.top
    if (following !== scroll.following) redraw()
    Object.assign(scroll, { following, fromEnd, top: list.scrollTop })
    if (list.scrollTop < 600 && !following) earlier()
  }
  /** What a person unfolds must stay where it is. @param {MouseEvent} event */
  function onclick({ target }) {
    if (target instanceof Element && target.closest('summary') && !target.closest('button')) scroll.following = false
  }
  const runs = Map.groupBy(session.runs.filter(Boolean), run => run.item)
  /** @param {number} at */
  const cards = at => runs.get(at)?.map(run => runCard(session.id, run)) ?? []
  const { header, running, owed } = session.status, child = header.origin === 'subagent'
  return h('div', { id: 'history', key: session.id, tabindex: 0, role: 'region', 'aria-label': t('Chat'), onscroll, onclick },
    h('div', { class: 'column' },
      session.from > 0 ? button(t('Show earlier'), earlier, 'plain earlier') : cards(-1),
      session.items.slice(session.from).flatMap(item => [memo(item.at, [item], () => itemView(session.id, item, child)), ...cards(item.at)]),
      memo('draft', [session.draft], () => draftView(session.draft)),
      (running || owed) && !session.status.asks.length &&
        h('p', { class: 'working' }, dot('busy', t('Running')), running ? t('Working…') : t('Working in the background…'))))
}

/** All that sits between the conversation and the bottom of the page. @param {Overview} overview @param {Session} session */
function dock(overview, { id: session, status }) {
  const { header, goal, todos, queue, jobs } = status
  const done = todos.filter(todo => todo.status === 'completed').length
  return h('div', { class: 'dock' }, h('div', { class: 'column' },
    !scroll.following && iconButton('down', t('Go to the end'), followEnd, 'to-end'),
    h('div', { class: 'stack' },
      asks(status.asks),
      goal && goalBar(session, goal),
      todos.length > 0 && fold({
        class: 'strip todos',
        open: done < todos.length && !status.asks.length,
        summary: [icon('list'), h('strong', null, t('Todos')), h('span', { class: 'muted grow' }, t('{0} of {1} done', done, todos.length))],
        body: () => h('ul', null, todos.map(todo => h('li', { class: todo.status },
          todo.status === 'completed' ? icon('check') : todo.status === 'in_progress' ? dot('busy', t('Running')) : dot('', t('Waiting')), todo.content))),
      }),
      jobs.map(({ id, label }) => h('div', { key: id, class: 'strip line job' },
        dot('busy', t('Running')), h('code', null, id), h('span', { class: 'clip grow' }, label), button(t('Stop'), () => act('kill', { session, id }), 'plain'))),
      queue.map(({ id, text, steer }) => h('div', { key: id, class: 'strip line queued' },
        badge(steer ? t('Next step') : t('Queued')), h('span', { class: 'clip grow' }, text),
        (!steer || !status.running) && button(status.running ? t('Steer') : t('Send now'), () => act('unqueue', { session, id, steer: true }), 'plain'),
        iconButton('close', t('Remove'), () => act('unqueue', { session, id })))),
      overview.needsKey && h('a', { class: 'strip line', href: '/settings' }, dot('warn', ''), t('Connect a model'))),
    header.origin === 'subagent' ? h('p', { class: 'empty' }, t('Only its parent can write to a subagent.')) : composer(overview, session, status)))
}
