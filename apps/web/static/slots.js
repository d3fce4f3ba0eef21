// Plugins' status items, panels and themes.
import { h } from './vendor/preact.js'
import { act, call, messageOf, openPanel, Refused, showPanel } from './api.js'
import { fieldList, plainBlock, pluginMark, refusal } from './blocks.js'
import { pagePath } from './framed.js'
import { said, t } from './i18n.js'
import { changes, redraw, route, state } from './state.js'
import { button, dot, field, focusContent, form, icon, iconButton, select } from './ui.js'

/** Whether the person has asked for a panel that has yet to take the focus. */
let focusDue = false

/** @param {string} id */
function toggle(id) {
  forgetOutcomes()
  focusDue = openPanel() !== id
  showPanel(focusDue ? id : '')
}

/** The sidebar's ways to panels and pages. */
export function slotLinks() {
  const { panels = [], pages = [] } = state.slots ?? {}
  /** @param {Slot} slot @param {import('./ui.js').Icon} symbol */
  const name = ({ title, plugin }, symbol) =>
    [icon(symbol), h('span', { class: 'clip' }, title), h('small', { class: 'clip' }, plugin)]
  return panels.length + pages.length > 0 && h('section', { class: 'slot-links' },
    h('h2', null, t('From plugins')),
    panels.map(panel => h('button', {
      key: panel.id, type: 'button', 'aria-pressed': openPanel() === panel.id, onclick: () => toggle(panel.id),
    }, name(panel, 'panel'))),
    pages.map(page => h('a', {
      key: page.id, class: 'nav', href: pagePath(page.id), 'aria-current': route().id === page.id && 'page',
    }, name(page, 'file'))))
}

export function statusBar() {
  const items = state.slots?.status ?? []
  return items.length > 0 && h('footer', { key: 'status', class: 'status-bar', 'aria-label': t('From plugins') },
    items.map(({ id, plugin, text, tone, problem, panel }) => {
      const title = problem ? said(problem) : t('Plugin {0}', plugin)
      const content = [
        icon('blocks'), h('span', { class: 'clip' }, plugin),
        h('bdi', { class: `clip ${problem ? 'bad' : tone ?? ''}` }, problem ? `${t('Failed')}: ${title}` : text),
      ]
      return panel
        ? h('button', { key: id, type: 'button', class: 'plain', title, onclick: () => toggle(panel) }, content)
        : h('span', { key: id, title }, content)
    }))
}

/** What has been typed in each form, by its panel, session and button. @type {Map<string, Map<string, string>>} */
const drafts = new Map()
/** The last press of each button that is under way or has something to say. @type {Map<string, Outcome>} */
const outcomes = new Map()
/** @typedef {{busy?: boolean, text?: string, failed?: boolean}} Outcome */

function forgetOutcomes() {
  for (const [key, { busy }] of outcomes) if (!busy) outcomes.delete(key)
}

changes.addEventListener('route', forgetOutcomes)

/** @param {Press} press */
const keyOf = ({ panel, session, action, value }) => JSON.stringify([panel, session, action, value])

/** @param {Press} press @param {Press[]} neighbours the buttons that share its line for an outcome */
async function send(press, neighbours) {
  const key = keyOf(press), typed = drafts.get(key), before = outcomes.get(key)
  if (before?.busy) return
  for (const other of neighbours.map(keyOf)) if (!outcomes.get(other)?.busy) outcomes.delete(other)
  outcomes.set(key, { busy: true })
  redraw()
  const sent = [...typed ?? []]
  try {
    const { text } = await call('press', { ...press, typed: Object.fromEntries(sent) })
    for (const [name, value] of sent) if (typed?.get(name) === value) typed.delete(name)
    outcomes.set(key, { text })
  } catch (error) {
    const repeated = error instanceof Refused && error.code === 'SLOT_PRESS_REPEATED'
    outcomes.set(key, repeated ? before ?? {} : { text: messageOf(error), failed: true })
  }
  redraw()
}

/** @param {Press} press */
function outcomeView(press) {
  const { busy, text, failed } = outcomes.get(keyOf(press)) ?? {}
  if (busy) return h('p', { class: 'working' }, dot({ tone: 'busy', label: t('Running') }), t('Working…'))
  return text && (failed ? refusal(text) : h('p', { class: 'said', role: 'status' }, text))
}

/** @param {Block} block @param {(button: PanelButton) => Press} pressOf */
function blockView(block, pressOf) {
  if (block.form) {
    const press = pressOf(block.form.submit), key = keyOf(press)
    const typed = drafts.get(key) ?? new Map()
    drafts.set(key, typed)
    return form({ key, class: 'fields', onsubmit: () => send(press, []) },
      fieldList(block.form.fields, typed), h('button', null, block.form.submit.label), outcomeView(press))
  }
  if (!block.buttons) return plainBlock(block)
  const presses = block.buttons.map(pressOf)
  // A press is not awaited, since by its end another panel's button may be in this place.
  return h('div', { class: 'fields' },
    h('div', { class: 'buttons' }, block.buttons.map(({ label }, i) => button({ label, onclick: () => void send(presses[i], presses) }))),
    presses.map(outcomeView))
}

export function panelView() {
  const { open, tab = '', session = '' } = state.slots ?? {}
  if (!open || open.id !== openPanel()) return
  /** @param {PanelButton} button */
  const pressOf = ({ action, value = '' }) => ({ tab, session, panel: open.id, action, value })
  function close() {
    toggle(openPanel())
    focusContent()
  }
  /** Esc would otherwise stop the agent. @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key !== 'Escape' || event.isComposing) return
    event.preventDefault()
    close()
  }
  /** @param {HTMLElement | null} element */
  function ref(element) {
    if (!element || !focusDue) return
    focusDue = false
    queueMicrotask(() => element.focus())
  }
  return h('aside', { key: 'panel', class: 'plugin-panel', 'aria-label': open.title, tabindex: -1, onkeydown, ref },
    h('header', null,
      h('h2', { class: 'clip' }, open.title), pluginMark(open.plugin), h('span', { class: 'grow' }),
      iconButton({ icon: 'close', label: t('Close'), onclick: close })),
    h('div', { class: 'blocks', key: open.id },
      open.loading && h('p', { class: 'working' }, dot({ tone: 'busy', label: t('Running') }), t('Working…')),
      open.problem && h('p', { class: 'problem', role: 'alert' }, t('This panel failed: {0}', said(open.problem))),
      open.blocks.map(block => blockView(block, pressOf))))
}

/** The choice among plugins' themes, if there are any. */
export function themeField() {
  const { themes = [], theme } = state.slots ?? {}
  /** @type {[string, string][]} */
  const offered = themes.map(({ id, title, plugin }) => [id, `${title} (${plugin})`])
  const onchoose = (/** @type {string} */ id) => act('theme', { id }).then(done => done ?? redraw())
  return themes.length > 0 && field({
    label: t('Colours'),
    control: select({ label: t('Colours'), value: theme?.id ?? '', options: [['', 'dsh'], ...offered], onchoose }),
  })
}

const paletteColours = /** @type {const} */ (['page', 'surface', 'text', 'muted', 'accent', 'good', 'warn', 'bad'])

/** Hands the chosen theme to slots.css. One that has a single palette decides between light and dark. */
export function applyTheme() {
  const root = document.documentElement
  const { light, dark } = state.slots?.theme ?? {}
  const day = light ?? dark, night = dark ?? light
  root.classList.toggle('themed', !!day)
  if (day && day === night) root.dataset.theme = light ? 'light' : 'dark'
  for (const name of paletteColours) {
    root.style.setProperty(`--theme-${name}`, day && night ? `light-dark(${day[name]}, ${night[name]})` : '')
  }
}
