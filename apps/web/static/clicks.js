// A button's click often puts another control in its place. The rest of a double click must not press that one.
// Nor may a second Enter or click repeat what a control is still doing.

const doubleClickMs = 700
const slackPx = 12

let last = { time: -Infinity, x: 0, y: 0 }
/** The last click that came from the keyboard. @type {MouseEvent | undefined} */
let lastKeyed

/** @param {MouseEvent} event */
function ignore(event) {
  event.preventDefault()
  event.stopImmediatePropagation()
}

/** The answer to a request may come before the change that takes its button away. @param {MouseEvent} event */
function ignoreRepeatedKey(event) {
  const { target, timeStamp, isTrusted } = event
  if (!isTrusted || !(target instanceof HTMLButtonElement) || target !== document.activeElement) return
  if (lastKeyed?.target === target && timeStamp - lastKeyed.timeStamp < doubleClickMs) ignore(event)
  else lastKeyed = event
}

addEventListener('click', event => {
  if (event.detail === 0) return ignoreRepeatedKey(event)
  const near = Math.hypot(event.clientX - last.x, event.clientY - last.y) <= slackPx
  if (near && event.timeStamp - last.time < doubleClickMs) {
    ignore(event)
  } else if (event.target instanceof Element && event.target.closest('button')) {
    last = { time: event.timeStamp, x: event.clientX, y: event.clientY }
  }
}, { capture: true })

/**
 * Does what a button or a form is for, unless it is still doing that. A disabled button would lose the focus.
 * @param {Element} control @param {() => unknown} action
 */
export async function unlessBusy(control, action) {
  if (control.ariaBusy) return
  const outcome = action()
  if (!(outcome instanceof Promise)) return
  control.ariaBusy = 'true'
  await outcome.finally(() => { control.ariaBusy = null })
}
