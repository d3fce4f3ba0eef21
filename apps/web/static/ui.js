// The parts that every view is made of.
import { Component, h } from './vendor/preact.js'
import { report } from './api.js'
import { unlessBusy } from './clicks.js'
import { language, t } from './i18n.js'
import { set, state, toast } from './state.js'

const icons = {
  plus: 'M12 5v14M5 12h14',
  search: 'M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM20 20l-4.8-4.8',
  menu: 'M4 7h16M4 12h16M4 17h16',
  close: 'M6 6l12 12M18 6 6 18',
  check: 'm5 12.5 4.5 4.5L19 7.5',
  chevron: 'm9 6 6 6-6 6',
  up: 'M12 19V5m-6 6 6-6 6 6',
  down: 'M12 5v14m-6-6 6 6 6-6',
  stop: 'M7 7h10v10H7z',
  trash: 'M4.5 7h15M9.5 7V4.5h5V7M6.5 7l1 13h9l1-13',
  folder: 'M3.5 6.5h6l2 2h9v10h-17z',
  blocks: 'M4 4h7v7H4zM4 14h7v7H4zM14 14h7v7h-7zM17.5 4v7M14 7.5h7',
  sliders: 'M4 8h9m4 0h3M4 16h3m4 0h9M15 5.5v5M9 13.5v5',
  terminal: 'm5 7 5 5-5 5m8 0h6',
  file: 'M6 3.5h8l4 4v13H6zM14 3.5v4h4',
  pencil: 'm4.5 19.5 1-4L16 5l3 3L8.5 18.5z',
  tool: 'M12 3.5 19.5 8v8L12 20.5 4.5 16V8zM12 10a2 2 0 1 0 0 4 2 2 0 0 0 0-4z',
  thought: 'M12 4a5.5 5.5 0 0 0-3 10.1V16h6v-1.9A5.5 5.5 0 0 0 12 4zM10 19.5h4',
  info: 'M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16zM12 11v5M12 8v.1',
  fork: 'M7 4v16M17 4v3c0 5-10 3-10 9',
  copy: 'M9 9h11v11H9zM5 15H4V4h11v1',
  braces: 'M9 4C5 4 8.5 12 4 12c4.5 0 1 8 5 8M15 4c4 0 .5 8 5 8-4.5 0-1 8-5 8',
  download: 'M12 4v11m-4.5-4.5L12 15l4.5-4.5M5 19.5h14',
  target: 'M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16zM12 9a3 3 0 1 0 0 6 3 3 0 0 0 0-6z',
  flow: 'M4 6h9M8 12h12M6 18h9',
  loop: 'M19.5 12a7.5 7.5 0 1 1-2.5-5.6M18 3v4h-4',
  shield: 'M12 3.5 5 6v6c0 4 3 7 7 8.5 4-1.5 7-4.5 7-8.5V6z',
  panel: 'M4 5h16v14H4zM14.5 5v14',
  list: 'M9 7h11M9 12h11M9 17h11M4.5 7h.1M4.5 12h.1M4.5 17h.1',
}

/** @typedef {keyof typeof icons} Icon */

/** @param {Icon} name */
export const icon = name => h('svg', { class: `icon ${name}-icon`, viewBox: '0 0 24 24', 'aria-hidden': true }, h('path', { d: icons[name] }))

/** @param {(event: MouseEvent) => unknown} onclick @returns {(event: MouseEvent & {currentTarget: Element}) => unknown} */
const oneAtATime = onclick => event => unlessBusy(event.currentTarget, () => onclick(event))

/** @param {{icon: Icon, label: string, onclick: (event: MouseEvent) => unknown, kind?: string, disabled?: boolean}} props */
export const iconButton = ({ icon: name, label, onclick, kind = '', ...rest }) => h('button', {
  type: 'button', class: `plain square ${kind}`, title: label, 'aria-label': label, onclick: oneAtATime(onclick), ...rest,
}, icon(name))

/** @param {{label: string, onclick: (event: MouseEvent) => unknown, kind?: string, disabled?: boolean}} props */
export const button = ({ label, onclick, kind = '', ...rest }) =>
  h('button', { type: 'button', class: kind, onclick: oneAtATime(onclick), ...rest }, label)

/** @param {string} text */
export const copyButton = text => iconButton({ icon: 'copy', label: t('Copy'), onclick: async () => {
  try {
    await navigator.clipboard.writeText(text)
    toast(t('Copied'))
  } catch (error) {
    report(error)
  }
} })

/** @typedef {'good' | 'bad' | 'warn' | 'busy' | ''} Tone */

/** @param {{text: string, tone?: Tone, title?: string}} props */
export const badge = ({ text, tone = '', title }) => h('span', { class: `badge ${tone}`, title }, text)

/** @param {{tone: Tone, label: string}} props */
export const dot = ({ tone, label }) =>
  h('span', { class: `dot ${tone}`, role: 'img', title: label, 'aria-label': label })

/** @param {{value: number, max: number, label: string}} props */
export const meter = ({ value, max, label }) => h('progress', { value, max, 'aria-label': label })

/** @param {{label: string, control: Child, hint?: Child}} props */
export const field = ({ label, control, hint }) =>
  h('label', { class: 'field' }, h('span', null, label), control, hint && h('small', null, hint))

/**
 * @param {object} props
 * @param {string} props.label
 * @param {string} props.value
 * @param {[value: string, label: string][]} props.options
 * @param {(value: string) => unknown} props.onchoose
 */
export const select = ({ label, value, options, onchoose }) =>
  h('select', { 'aria-label': label, title: label, value, onchange: event => onchoose(event.currentTarget.value) },
    options.map(([value, text]) => h('option', { value }, text)))

/**
 * A form whose fields keep their own state.
 * @param {{onsubmit: (value: (name: string) => string, data: FormData) => unknown, [name: string]: unknown}} props
 * @param {Child[]} children
 */
export const form = ({ onsubmit, ...attributes }, ...children) => h('form', {
  ...attributes,
  onsubmit(event) {
    event.preventDefault()
    const data = new FormData(event.currentTarget, event.submitter)
    unlessBusy(event.currentTarget, () => onsubmit(name => String(data.get(name) ?? ''), data))
  },
}, children)

/** What had the focus before the dialog opened. @type {Element | null} */
let opener = null

/** @param {{title: string, body: () => Child}} dialog */
export function openDialog(dialog) {
  if (!state.dialog) opener = document.activeElement
  set({ dialog })
}

export function closeDialog() {
  if (!state.dialog) return
  set({ dialog: undefined })
  queueMicrotask(() => { // The page is inert until the dialog has been drawn away.
    if (opener instanceof HTMLElement) opener.focus()
    if (document.activeElement === document.body) focusContent()
  })
}

/** Moves the focus to the message box or, on a page without one, past the sidebar. */
export function focusContent() {
  const target = document.getElementById('message') ?? document.querySelector('main')
  if (target?.matches('main')) target.tabIndex = -1
  target?.focus()
}

/** @extends {Component<{summary: Child, body: () => Child, open?: boolean, class?: string}>} */
class Fold extends Component {
  /** What the person chose, which then overrides the default. @type {boolean | undefined} */
  chosen

  render() {
    const open = this.chosen ?? this.props.open ?? false
    const toggle = (/** @type {MouseEvent} */ event) => {
      if (event.target instanceof Element && event.target.closest('button, a')) return
      event.preventDefault()
      this.chosen = !open
      this.forceUpdate()
    }
    return h('details', { class: this.props.class, open }, h('summary', { onclick: toggle }, this.props.summary, icon('chevron')), open && this.props.body())
  }
}

/** Details whose body is built only when it is open. @param {Fold['props']} props */
export const fold = props => h(Fold, props)

/** @extends {Component<{deps: unknown[], view: () => Child}>} */
class Memo extends Component {
  /** @param {Memo['props']} next */
  shouldComponentUpdate(next) { return next.deps.some((dep, i) => dep !== this.props.deps[i]) }
  render() { return this.props.view() }
}

/** A view that is built again only when one of deps changes. @param {Memo['props'] & {key: unknown}} props */
export const memo = ({ key, deps, view }) => h(Memo, { key, deps: [language(), ...deps], view })

const rowHeight = 28

/** @extends {Component<{count: number, row: (index: number) => Child, label: string, follow?: number}>} */
class Rows extends Component {
  top = 0
  /** Whether the row to follow is kept in view, as it is until the person scrolls away from it. */
  following = true

  /** @param {HTMLElement} list @returns {number} how far to scroll for the row to follow to be in view */
  distance(list) {
    if (this.props.follow === undefined) return 0
    const above = this.props.follow * rowHeight - list.scrollTop
    return above < 0 ? above : Math.max(0, above + rowHeight - list.clientHeight)
  }

  /** @param {HTMLElement | null} list */
  keepUp(list) {
    const distance = list && this.following ? this.distance(list) : 0
    if (!list || Math.abs(distance) < 1) return
    list.scrollTop += distance
    if (list.scrollTop === this.top) return // It can go no further.
    this.top = list.scrollTop
    this.forceUpdate()
  }

  render() {
    const { count, row, label } = this.props
    const first = Math.max(0, Math.min(count, Math.floor(this.top / rowHeight)) - 10)
    const shown = Math.min(count - first, Math.ceil(innerHeight / rowHeight) + 20)
    const onscroll = (/** @type {{currentTarget: HTMLElement}} */ event) => {
      if (event.currentTarget.scrollTop === this.top) return // It was not the person.
      this.top = event.currentTarget.scrollTop
      this.following = Math.abs(this.distance(event.currentTarget)) < rowHeight
      this.forceUpdate()
    }
    const ref = (/** @type {HTMLElement | null} */ list) => queueMicrotask(() => this.keepUp(list))
    return h('div', { class: 'rows', role: 'group', 'aria-label': label, tabindex: 0, onscroll, ref },
      h('div', { style: `height:${count * rowHeight}px;padding-top:${first * rowHeight}px` },
        Array.from({ length: shown }, (_, i) => h('div', { key: first + i }, row(first + i)))))
  }
}

/** A list of one-line rows, of which only those in view exist. @param {Rows['props'] & {key?: unknown}} props */
export const rows = props => h(Rows, props)
