// The message box, with command completion and meters.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { draftOf, setDraft } from './drafts.js'
import { count, duration, joined, tokens } from './format.js'
import { followEnd } from './history.js'
import { commandDescription, t } from './i18n.js'
import { attachedTo, attachments, isUploading, pasteImages, setAttached } from './images.js'
import { canStop, isComposing } from './keys.js'
import { outboxRows, post, wasRefusedAsCommand } from './outbox.js'
import { pickers } from './pickers.js'
import { redraw } from './state.js'
import { button, iconButton, meter } from './ui.js'

/** The command that Tab would complete, and whether Esc has put the list away. */
let highlighted = 0
let dismissed = false

/** @param {string} session @param {string} text */
function type(session, text) {
  highlighted = 0
  dismissed = false
  setDraft(session, text)
}

/** @param {string} session empty for a new one @param {{steer?: boolean, literal?: boolean}} [how] */
function send(session, how) {
  const text = draftOf(session)
  const images = attachedTo(session)
  if (!text.trim() && images.length === 0 || isUploading()) return
  post(session, { text, images, ...how })
  setAttached(session, [])
  type(session, '')
  followEnd()
}

/**
 * @param {object} props
 * @param {Overview} props.overview
 * @param {string} props.session empty for a new one
 * @param {Status} [props.status] absent until the session has loaded
 */
export function composer({ overview, session, status }) {
  const text = draftOf(session)
  const busy = !!status?.running, typed = (text.trim() !== '' || attachedTo(session).length > 0) && !isUploading()
  const naming = !dismissed && /^\/\S*$/.test(text)
  const matches = naming ? overview.commands.filter(({ name }) => name.startsWith(text.slice(1).toLowerCase())) : []
  const named = overview.commands.find(({ name }) => text.startsWith(`/${name} `))
  /** @param {string} name */
  const complete = name => type(session, `/${name} `)

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const { key, shiftKey } = event, match = matches[highlighted]
    if (isComposing(event)) return
    if (match && (key === 'ArrowDown' || key === 'ArrowUp')) {
      highlighted = (highlighted + (key === 'ArrowUp' ? matches.length - 1 : 1)) % matches.length
    } else if (match && !shiftKey && (key === 'Tab' || key === 'Enter' && text !== `/${match.name}`)) {
      complete(match.name)
    } else if (match && key === 'Escape') {
      dismissed = true
    } else if (key === 'Enter' && !shiftKey) {
      send(session, { steer: busy && (event.ctrlKey || event.metaKey) })
    } else {
      return
    }
    event.preventDefault()
    redraw()
  }

  return [
    h('div', { class: 'stack' }, outboxRows({ session })),
    h('div', { class: 'composer', key: session },
      matches.length > 0 && commandList({ commands: matches, oncomplete: complete }),
      attachments({ session }),
      h('textarea', {
        id: 'message', rows: Math.min(8, Math.max(2, text.split('\n').length)), value: text, ref: focusOnce,
        'aria-label': t('Message'), 'aria-controls': 'commands',
        'aria-activedescendant': matches.length ? `command-${highlighted}` : undefined,
        placeholder: busy
          ? t('Enter queues a message, and Ctrl+Enter steers')
          : t('Ask for anything, or type / for commands'),
        onkeydown,
        onpaste: pasteImages,
        oninput: event => type(session, event.currentTarget.value),
      }),
      named?.usage && h('small', { class: 'usage mono' }, `/${named.name} ${named.usage}`),
      h('div', { class: 'line' },
        h('div', { class: 'pickers grow' }, pickers({ overview, session, status })),
        wasRefusedAsCommand(text) &&
          button({ label: t('Send as a message'), onclick: () => send(session, { literal: true }) }),
        busy && typed && button({ label: t('Steer'), onclick: () => send(session, { steer: true }) }),
        // Stop never takes the place of Send, where a second click would find it.
        canStop(status) &&
          iconButton({ icon: 'stop', label: t('Stop'), kind: 'send', onclick: () => act('stop', { session }) }),
        iconButton({
          icon: 'up', label: busy ? t('Queue') : t('Send'), kind: typed ? 'send' : 'send idle',
          onclick: () => send(session),
        }))),
    session && gauges({ status }),
  ]
}

/** @param {{commands: Overview['commands'], oncomplete: (name: string) => void}} props */
const commandList = ({ commands, oncomplete }) => h('ul', { id: 'commands', role: 'listbox' },
  commands.map((command, i) => h('li', {
    id: `command-${i}`, role: 'option', 'aria-selected': i === highlighted,
    onmousedown(event) {
      event.preventDefault() // The message box keeps the focus.
      oncomplete(command.name)
    },
  },
  h('code', null, `/${command.name}`),
  h('span', { class: 'clip' }, commandDescription(command)),
  h('small', { class: 'clip wide' }, command.usage))))

/**
 * A key that is being asked for must not land in a message, and a phone would cover the page with its keyboard.
 * @param {HTMLElement | null} box
 */
function focusOnce(box) {
  if (box && !matchMedia('(pointer: coarse)').matches) {
    queueMicrotask(() => (document.getElementById('key') ?? box).focus())
  }
}

/** @param {{status?: Status}} props */
function gauges({ status }) {
  if (!status) return h('div', { class: 'gauges' })
  const { usage, delegated, stats, context: { totalTokens, contextWindow } } = status
  const latency = stats.requests > 0 && t('first token {0}', duration(stats.waitingMs / stats.requests))
  const ownOutput = usage.outputTokens - delegated.outputTokens
  const speed = stats.modelMs > 0 && t('{0} tokens/s', count(Math.round(1000 * ownOutput / stats.modelMs)))
  return h('div', { class: 'gauges line' },
    h('span', { class: 'clip grow' }, joined(tokens(usage), latency, speed)),
    contextWindow && [
      meter({ value: totalTokens, max: contextWindow, label: t('Context') }),
      t('Context {0} of {1}', count(totalTokens), count(contextWindow)),
    ])
}
