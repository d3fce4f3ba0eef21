// A plugin's own page, in a frame whose one way out is a port that leads to that plugin.
import { Component, h } from './vendor/preact.js'
import { call, messageOf } from './api.js'
import { pluginMark } from './blocks.js'
import { t } from './i18n.js'
import { topBar } from './sidebar.js'
import { route, state } from './state.js'

/** Calls go one at a time, so that a page cannot use up the browser's connections to dsh. */
const callGapMs = 20
const maxWaiting = 100
const refreshGapMs = 250

/** @param {string} id */
export const pagePath = id => `/pages/${encodeURIComponent(id)}`

export function framedPage() {
  const page = state.slots?.pages.find(({ id }) => id === route().id)
  if (!page) return [topBar(), state.slots && h('p', { class: 'empty' }, t('No running plugin has this page.'))]
  return [
    topBar(h('h1', { class: 'clip' }, page.title), pluginMark(page.plugin)),
    h(Sandbox, { key: `${page.id} ${page.digest}`, page }),
  ]
}

/** The app's colours and type, which the page's own styles override. */
function style() {
  const root = getComputedStyle(document.documentElement)
  const names = ['page', 'panel', 'well', 'border', 'text', 'muted', 'accent', 'good', 'warn', 'bad']
  const colours = names.map(name => `--${name}: ${root.getPropertyValue(`--${name}`)};`).join(' ')
  return `:where(:root) { ${colours} color-scheme: ${root.colorScheme}; font: 14px/1.5 ${root.fontFamily};
    background: var(--page); color: var(--text); } :where(body) { margin: 16px; }`
}

/** @extends {Component<{page: ShownPage}>} */
class Sandbox extends Component {
  /** @type {HTMLIFrameElement | null} */
  element = null
  /** @type {MessagePort | undefined} */
  port
  calls = Promise.resolve()
  waiting = 0
  revision = this.props.page.revision
  refreshDue = false
  problem = ''

  componentDidMount() { addEventListener('message', this.greet) }

  componentWillUnmount() {
    removeEventListener('message', this.greet)
    this.port?.close()
    this.port = undefined
  }

  componentDidUpdate() {
    this.port?.postMessage({ style: style() })
    if (this.revision === this.props.page.revision || this.refreshDue) return
    this.refreshDue = true
    setTimeout(() => {
      this.refreshDue = false
      this.revision = this.props.page.revision
      this.port?.postMessage({ refresh: true })
    }, refreshGapMs)
  }

  /** The frame brings a new port each time that it loads. @param {MessageEvent} event */
  greet = ({ source, ports: [port] }) => {
    if (source !== this.element?.contentWindow || !port) return
    this.port?.close()
    this.port = port
    port.onmessage = ({ data }) => this.relay(port, data?.id, data?.json)
    this.enqueue(port, async () => {
      try {
        const { text } = await call('page', { id: this.props.page.id })
        port.postMessage({ html: text, style: style() })
      } catch (error) {
        this.problem = messageOf(error)
        this.forceUpdate()
      }
    })
  }

  /** @param {MessagePort} port @param {unknown} id @param {unknown} json */
  relay(port, id, json) {
    const queued = this.enqueue(port, async () => {
      try {
        const { message } = await call('pageCall', { id: this.props.page.id, message: JSON.parse(String(json)) })
        port.postMessage({ id, reply: message })
      } catch (error) {
        port.postMessage({ id, error: messageOf(error) })
      }
    })
    if (!queued) port.postMessage({ id, error: `more than ${maxWaiting} calls are waiting` })
  }

  /** @param {MessagePort} port @param {() => Promise<void>} work */
  enqueue(port, work) {
    if (this.waiting >= maxWaiting) return false
    this.waiting++
    this.calls = this.calls.then(async () => {
      if (port === this.port) await work()
      await new Promise(done => setTimeout(done, callGapMs))
      this.waiting--
    })
    return true
  }

  render() {
    if (this.problem) return h('p', { class: 'problem framed', role: 'alert' }, this.problem)
    return h('iframe', {
      class: 'framed', src: '/sandbox', sandbox: 'allow-scripts allow-forms', title: this.props.page.title,
      ref: element => { this.element = element },
    })
  }
}
