// A button's click often puts another control in its place. The rest of a double click must not press that one.

const doubleClickMs = 700
const slackPx = 12

let last = { time: -Infinity, x: 0, y: 0 }

addEventListener('click', event => {
  if (event.detail === 0) return // It came from the keyboard.
  const near = Math.hypot(event.clientX - last.x, event.clientY - last.y) <= slackPx
  if (near && event.timeStamp - last.time < doubleClickMs) {
    event.preventDefault()
    event.stopImmediatePropagation()
  } else if (event.target instanceof Element && event.target.closest('button')) {
    last = { time: event.timeStamp, x: event.clientX, y: event.clientY }
  }
}, { capture: true })
