// The message box, with command completion and meters.
import { h } from './vendor/preact.js'
import { act, call, report } from './api.js'
import { count, duration, joined, tokens } from './format.js'
import { followEnd } from './history.js'
import { commandDescription, t } from './i18n.js'
import { fresh, pickers } from './pickers.js'
import { go, redraw, sessionPath } from './state.js'
import { button, iconButton, meter } from './ui.js'

/** What has been typed and not sent, by session. @type {Map<string, string>} */
const unsent = new Map()
/** The command that Tab would complete, and whether Esc has put the list away. */
let highlighted = 0
let dismissed = false

/** @param {string} session @param {string} text */
function type(session, text) {
  unsent.set(session, text)
  highlighted = 0
  dismissed = false
  redraw()
}

/** @param {string} session empty for a new one @param {boolean} steer */
async function send(session, steer) {
  const text = unsent.get(session) ?? ''
  if (!text.trim()) return
  type(session, '')
  try {
    if (!session) {
      session = (await call('create', fresh)).session
      delete fresh.preset // a wide permission is for the one session that it was chosen for
      go(sessionPath(session))
    }
    followEnd()
    await call('send', { session, text, steer })
  } catch (error) {
    report(error)
    type(session, [text, unsent.get(session)].filter(Boolean).join('\n'))
  }
}

/** @param {Overview} overview @param {Status} [status] */
export function composer(overview, session = '', status) {
  const text = unsent.get(session) ?? ''
  const busy = !!status?.running, typed = text.trim() !== ''
  const naming = !dismissed && /^\/\S*$/.test(text)
  const matches = naming ? overview.commands.filter(({ name }) => name.startsWith(text.slice(1).toLowerCase())) : []
  const stop = () => act('stop', { session })
  /** @param {string} name */
  const complete = name => type(session, `/${name} `)

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const { key, shiftKey } = event, match = matches[highlighted]
    if (event.isComposing || event.keyCode === 229) return // the key belongs to an input method
    if (match && (key === 'ArrowDown' || key === 'ArrowUp')) highlighted = (highlighted + (key === 'ArrowUp' ? matches.length - 1 : 1)) % matches.length
    else if (match && !shiftKey && (key === 'Tab' || key === 'Enter' && text !== `/${match.name}`)) complete(match.name)
    else if (match && key === 'Escape') dismissed = true
    else if (key === 'Escape' && (busy || status?.owed)) stop()
    else if (key === 'Enter' && !shiftKey) send(session, busy && (event.ctrlKey || event.metaKey))
    else return
    event.preventDefault()
    redraw()
  }

  return [
    h('div', { class: 'composer', key: session },
      matches.length > 0 && commandList(matches, complete),
      h('textarea', {
        id: 'message', rows: Math.min(8, Math.max(2, text.split('\n').length)), value: text, ref: focusOnce, onkeydown, 'aria-label': t('Message'),
        'aria-controls': 'commands', 'aria-activedescendant': matches.length ? `command-${highlighted}` : undefined,
        placeholder: busy ? t('Enter queues a message, and Ctrl+Enter steers') : t('Ask for anything, or type / for commands'),
        oninput: event => type(session, event.currentTarget.value),
      }),
      h('div', { class: 'line' },
        h('div', { class: 'pickers grow' }, pickers(overview, session, status)),
        busy && typed && [button({ label: t('Steer'), onclick: () => send(session, true) }), button({ label: t('Queue'), onclick: () => send(session, false) })],
        busy || status?.owed && !typed
          ? iconButton({ icon: 'stop', label: t('Stop'), onclick: stop, kind: 'send' })
          : iconButton({ icon: 'up', label: t('Send'), onclick: () => send(session, false), kind: typed ? 'send' : 'send idle' }))),
    status && gauges(status),
  ]
}

/** @param {Overview['commands']} commands @param {(name: string) => void} complete */
const commandList = (commands, complete) => h('ul', { id: 'commands', role: 'listbox' }, commands.map(({ name, usage, description }, i) =>
  h('li', {
    id: `command-${i}`, role: 'option', 'aria-selected': i === highlighted,
    onmousedown(event) {
      event.preventDefault() // the message box keeps the focus
      complete(name)
    },
  }, h('code', null, `/${name}`), h('span', { class: 'clip' }, commandDescription({ name, description })), h('small', { class: 'clip wide' }, usage))))

/**
 * A key that is being asked for must not land in a message, and a phone would cover the page with its keyboard.
 * @param {HTMLElement | null} box
 */
function focusOnce(box) {
  if (!matchMedia('(pointer: coarse)').matches) queueMicrotask(() => box && (document.getElementById('key') ?? box).focus())
}

/** @param {Status} status */
function gauges({ usage, delegated, stats, context: { totalTokens, contextWindow } }) {
  const latency = stats.requests > 0 && t('first token {0}', duration(stats.waitingMs / stats.requests))
  const speed = stats.modelMs > 0 && t('{0} tokens/s', count(Math.round(1000 * (usage.outputTokens - delegated.outputTokens) / stats.modelMs)))
  return h('div', { class: 'gauges line' },
    h('span', { class: 'clip grow' }, joined(tokens(usage), latency, speed)),
    contextWindow && [meter({ value: totalTokens, max: contextWindow, label: t('Context') }), t('Context {0} of {1}', count(totalTokens), count(contextWindow))])
}
