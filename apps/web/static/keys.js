// The keys that work all over the page.
import { act } from './api.js'
import { go, set, state } from './state.js'

/** Whether a key belongs to an input method. @param {KeyboardEvent} event */
export const isComposing = event => event.isComposing || event.keyCode === 229

/** Whether Stop has anything to end. @param {Status} [status] */
export const canStop = status => !!(status?.running || status?.owed)

/** @param {string} id */
const focus = id => queueMicrotask(() => document.getElementById(id)?.focus())

/** Esc stops the agent, unless something nearer is there to be closed or cleared. @param {KeyboardEvent} event */
function escape({ target, repeat }) {
  const clears = target instanceof HTMLInputElement && target.type === 'search' && target.value !== ''
  if (state.dialog || clears || repeat) return
  const covered = state.menu && !!document.querySelector('.scrim')?.checkVisibility()
  set({ menu: false })
  if (!covered && state.session && canStop(state.session.status)) act('stop', { session: state.session.id })
}

addEventListener('keydown', event => {
  if (event.defaultPrevented || isComposing(event)) return
  const typing = event.target instanceof Element && event.target.matches('input, textarea, select')
  if (event.key === 'k' && (event.metaKey || event.ctrlKey)) {
    set({ menu: true })
    focus('search')
  } else if (event.code === 'KeyN' && event.altKey && !event.ctrlKey) {
    go('/')
  } else if (event.key === '/' && !typing) {
    focus('message')
  } else {
    if (event.key === 'Escape') escape(event)
    return
  }
  event.preventDefault()
})
