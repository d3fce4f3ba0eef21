// All that sits between the conversation and the bottom of the page.
import { h } from './vendor/preact.js'
import { asks } from './asks.js'
import { backgroundList } from './background.js'
import { composer } from './composer.js'
import { goalBar } from './goal.js'
import { followEnd, isFollowing } from './history.js'
import { t } from './i18n.js'
import { queueRows } from './queue.js'
import { dot, fold, icon, iconButton } from './ui.js'

/** @param {Child[]} children */
const frame = (...children) => h('div', { class: 'dock', key: 'dock' }, h('div', { class: 'column' }, children))

/**
 * The message box is there before the session has loaded, so that no key is lost meanwhile.
 * @param {{overview: Overview, id: string, session?: Session}} props
 */
export function dock({ overview, id, session }) {
  const status = session?.status
  return frame(
    !isFollowing() && iconButton({ icon: 'down', label: t('Go to the end'), kind: 'to-end', onclick: followEnd }),
    h('div', { class: 'stack' }, session && cards({ overview, session })),
    status?.header.origin === 'subagent'
      ? h('p', { class: 'empty' }, t('Only its parent can write to a subagent.'))
      : composer({ overview, session: id, status }))
}

/** The dock of a page that has no message box. @param {{session: Session}} props */
export const backgroundDock = ({ session }) =>
  session.status.background.length > 0 && frame(h('div', { class: 'stack' }, backgroundList({ session })))

/** @param {{overview: Overview, session: Session}} props */
function cards({ overview, session }) {
  const { id, status } = session
  return [
    asks({ session: id, open: status.asks }),
    status.goal && goalBar(id, status.goal, status.goalEnding),
    status.todos.length > 0 && todoList({ status }),
    backgroundList({ session }),
    queueRows({ session: id, status }),
    overview.needsKey &&
      h('a', { class: 'strip line', href: '/settings' }, dot({ tone: 'warn', label: '' }), t('Connect a model')),
  ]
}

/** It is open while there is something left to do, unless a question needs the room. @param {{status: Status}} props */
function todoList({ status: { todos, asks } }) {
  const done = todos.filter(todo => todo.status === 'completed').length
  const marks = {
    completed: () => icon('check'),
    in_progress: () => dot({ tone: 'busy', label: t('Running') }),
    pending: () => dot({ tone: '', label: t('Waiting') }),
  }
  return fold({
    class: 'strip todos',
    open: done < todos.length && !asks.length,
    summary: [
      icon('list'), h('strong', null, t('Todos')),
      h('span', { class: 'muted grow' }, t('{0} of {1} done', done, todos.length)),
    ],
    body: () => h('ul', null, todos.map(({ status, content }) =>
      h('li', { class: status }, (marks[status] ?? marks.pending)(), content))),
  })
}
