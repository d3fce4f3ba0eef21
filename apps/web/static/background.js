// The commands, subagents, runs and terminals that work in the background.
import { Component, h } from './vendor/preact.js'
import { act, call, messageOf } from './api.js'
import { duration, joined } from './format.js'
import { t } from './i18n.js'
import { code } from './markdown.js'
import { placePath } from './place.js'
import { sessionPath } from './state.js'
import { badge, button, fold, icon } from './ui.js'

const pollMs = 700
/** How many outputs are unfolded. */
let unfolded = 0

/** @type {Record<Work['kind'], import('./ui.js').Icon>} */
const icons = { command: 'terminal', subagent: 'fork', run: 'flow', terminal: 'terminal' }

/** @param {Work} work */
const isGoing = work => work.state === 'running' || work.state === 'stopping'

/** @param {Work} work */
function stateBadge({ state, detail: title }) {
  switch (state) {
    case 'running': return badge({ text: t('Running'), tone: 'busy' })
    case 'stopping': return badge({ text: t('Stopping'), tone: 'warn' })
    case 'killed': return badge({ text: t('Stopped'), tone: 'warn' })
    case 'failed': return badge({ text: t('Failed'), tone: 'bad', title })
    case 'completed': return badge({ text: t('Completed'), tone: 'good' })
  }
}

/**
 * It is open while something is going on or being read, unless a question needs the room.
 * @param {{session: Session}} props
 */
export function backgroundList({ session: { id: session, status: { background, asks } } }) {
  if (!background.length) return null
  const going = background.filter(isGoing).length
  const failed = background.filter(work => work.state === 'failed').length
  const ended = background.length - going - failed
  const counts = joined(
    going && t('{0} running', going), failed && t('{0} failed', failed), ended && t('{0} ended', ended))
  return fold({
    class: 'strip background',
    open: going + unfolded > 0 && !asks.length,
    summary: [icon('blocks'), h('strong', null, t('Background')), h('span', { class: 'muted grow' }, counts)],
    body: () => h('ul', null, background.map(work => h('li', { key: work.id }, workRow({ session, work })))),
  })
}

/** @param {{session: string, work: Work}} props */
function workRow({ session, work }) {
  const { id, kind, label, run, seq } = work
  const href = work.session ? sessionPath(work.session) : run && placePath(session, { seq: seq ?? 0, run })
  const line = [
    icon(icons[kind]),
    h(href ? 'a' : 'span', { class: 'clip grow', href, title: label }, label),
    h('small', { class: 'wide' }, duration((work.end ?? Date.now()) - work.start)),
    stateBadge(work),
    work.state === 'running' &&
      button({ label: t('Stop'), kind: 'plain', onclick: () => act('kill', { session, id }) }),
  ]
  if (href) return h('div', { class: 'job line' }, line)
  const body = () => h(Output, { session, work })
  // A terminal is there to be watched.
  if (kind === 'terminal') return fold({ class: 'job screen', open: isGoing(work), summary: line, body })
  return fold({ class: 'job', summary: line, body })
}

/** The end of a job's output, asked for again while it runs. @extends {Component<{session: string, work: Work}>} */
class Output extends Component {
  text = ''
  mounted = true

  async componentDidMount() {
    unfolded++
    for (let going = true; going && this.mounted; await new Promise(done => setTimeout(done, pollMs))) {
      const { session, work } = this.props
      going = isGoing(work)
      this.text = await call('output', { session, id: work.id }).then(({ text }) => text, messageOf)
      this.forceUpdate()
    }
  }

  componentWillUnmount() {
    unfolded--
    this.mounted = false
  }

  render() {
    const { work } = this.props
    return h('div', { class: 'output' },
      this.text ? code(this.text) : h('small', null, t('No output yet')),
      !isGoing(work) && work.detail && h('small', null, work.detail))
  }
}
