// A place in a conversation, which an address can name: a search's match, or a run.
import { sessionPath } from './state.js'

/** @typedef {{seq: number, words?: string, run?: string}} Place */

/** @param {string} session @param {Place} place */
export function placePath(session, { seq, ...rest }) {
  return `${sessionPath(session)}#${new URLSearchParams({ seq: String(seq), ...rest })}`
}

/** @returns {Place | undefined} */
export function addressedPlace() {
  const given = new URLSearchParams(location.hash.slice(1))
  const seq = Number.parseInt(given.get('seq') ?? '')
  if (Number.isSafeInteger(seq)) return { seq, words: given.get('words') ?? '', run: given.get('run') ?? '' }
}

/** The words of a search, as a pattern that finds any. @param {string} words */
const anyOf = words => new RegExp(words.match(/[\p{L}\p{N}\p{M}]+/gu)?.join('|') ?? '(?!)', 'giu')

/**
 * One event may make several items, of which the first with a match is meant. A title makes none, and
 * quotes the message that follows it.
 * @param {Session} session @param {Place} place
 */
export function itemAt(session, { seq, words = '' }) {
  const later = session.items.filter(item => item.seq >= seq && item.kind !== 'reasoning')
  const made = later.filter(item => item.seq === seq)
  const matches = (/** @type {Item} */ item) => anyOf(words).test(`${item.text ?? ''} ${item.input ?? ''}`)
  return made.find(matches) ?? made[0] ?? later.slice(0, 5).find(matches)
}

/**
 * Marks the words of a search in an element, and returns where the first is.
 * @param {Element} element @param {string} words
 */
export function highlight(element, words) {
  const ranges = []
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT)
  for (let node = texts.nextNode(); node; node = texts.nextNode()) {
    for (const match of node.nodeValue?.matchAll(anyOf(words)) ?? []) {
      const range = new Range()
      range.setStart(node, match.index)
      range.setEnd(node, match.index + match[0].length)
      ranges.push(range)
    }
  }
  CSS.highlights?.set('match', new Highlight(...ranges.slice(0, 1000)))
  return ranges[0]?.getBoundingClientRect()
}
