// Markdown, code, diffs and arguments. All of it is built as nodes, never as HTML.
import { Component, h } from './vendor/preact.js'
import { copyButton } from './ui.js'

/** @param {MarkdownNode[] | undefined} nodes */
export const markdown = nodes => h('div', { class: 'markdown' }, nodes?.map(element))

/** @param {MarkdownNode} node @returns {Child} */
function element({ tag, text, arg, children }) {
  const content = [text, children?.map(element)]
  switch (tag) {
    case undefined: return content
    case 'pre': return code(text ?? '', arg)
    case 'a': return h('a', { href: arg, title: arg, target: '_blank', rel: 'noopener noreferrer' }, content)
    case 'ol': return h('ol', { start: arg }, content)
    case 'br': case 'hr': return h(tag)
    default: return h(tag, { class: arg }, content)
  }
}

/** Longer code is not worth the wait for its colours. */
const maxHighlighted = 30_000
/** @type {typeof import('./vendor/prism.js').default | undefined} */
let prism

/** @param {import('./vendor/prism.js').Stream} stream @returns {Child} */
const coloured = stream =>
  typeof stream === 'string' ? stream : Array.isArray(stream) ? stream.map(coloured) : h('span', { class: `t-${stream.type}` }, coloured(stream.content))

/** @extends {Component<{text: string, language: string}>} */
class Code extends Component {
  /** @param {Code['props']} next */
  shouldComponentUpdate(next) { return next.text !== this.props.text || next.language !== this.props.language }

  render() {
    const { text, language } = this.props
    if (!language || text.length > maxHighlighted) return text
    if (!prism) {
      import('./vendor/prism.js').then(module => {
        prism = module.default
        this.forceUpdate()
      }, () => {}) // it stays plain while the server is away
      return text
    }
    const grammar = Object.hasOwn(prism.languages, language) && prism.languages[language]
    return grammar && typeof grammar === 'object' ? coloured(prism.tokenize(text, grammar)) : text
  }
}

/** @param {string} text */
export const code = (text, language = '') =>
  h('div', { class: 'code' }, h('pre', null, h(Code, { text: text.replace(/\n$/, ''), language })), copyButton(text))

/** The lines of a unified diff, from its first hunk. @param {string} text */
export const diffLines = text => text.slice(Math.max(0, text.search(/^@@/m))).replace(/\n$/, '').split('\n')

/** @type {Record<string, string | undefined>} */
const lineKinds = { '+': 'added', '-': 'removed', '@': 'hunk' }

/** @param {string[]} lines */
const diffBlock = lines =>
  h('div', { class: 'code diff' }, h('pre', null, lines.map(line => h('span', { class: lineKinds[line[0]] }, line, '\n'))))

/** @param {string} text */
export const diff = text => diffBlock(diffLines(text))

/** The diffs of several files, with their names. @param {string} text */
export const patch = text => diffBlock(text.split('\n'))

/** @type {Map<string, string>} */
const argumentLanguages = new Map([['command', 'bash'], ['script', 'js'], ['code', 'js']])

/** Shows the characters that would hide or reorder text, so that what is approved is what is read. @param {string} text */
export const revealed = text => text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, c => `\\u{${c.codePointAt(0)?.toString(16)}}`)

/** A call's arguments, with strings as they will be used. @param {object} values */
export const argumentList = values => h('dl', { class: 'arguments' }, Object.entries(values).map(([name, value]) => [
  h('dt', null, revealed(name)),
  h('dd', null, h('pre', null, h(Code, typeof value === 'string'
    ? { text: revealed(value), language: argumentLanguages.get(name) ?? '' }
    : { text: revealed(JSON.stringify(value, null, 2)), language: 'json' }))),
]))
