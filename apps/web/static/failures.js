// Why a turn, a run or a goal has failed.
import { h } from './vendor/preact.js'
import { failureName, t, word } from './i18n.js'

const noKey = 'MISSING_CREDENTIAL'
const aboutKey = [noKey, 'INVALID_CREDENTIAL', 'AUTH']

/** The server's remedy for a missing key is for a terminal, and this page has its own. @param {Message} failure */
export const detailOf = ({ code, message }) => (code === noKey ? failureName(code) : message)

/** @param {Message} failure */
export const failureView = ({ code = '', message }) => h('div', { class: 'problem' },
  h('p', { class: 'line' }, h('strong', { class: 'grow' }, failureName(code)), code !== noKey && h('code', null, code)),
  code !== noKey && h('p', null, message),
  aboutKey.includes(code) && h('a', { href: '/settings' }, t('Connect a model in Settings')))

/** A run or a goal that has halted logs the code and the message of the cause as one text. */
export function keyFailureIn(text = '') {
  const code = aboutKey.find(code => text.startsWith(`${code}: `))
  return code ? { code, message: text.slice(`${code}: `.length) } : undefined
}

/** One reason to halt covers both a missing key and a refused one. @param {string} reason @param {Message} [cause] */
export const haltName = (reason, cause) => (cause ? failureName(cause.code) : word(reason))
