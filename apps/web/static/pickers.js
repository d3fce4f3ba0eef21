// The choice of workspace, model, effort and permission.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { chooseFolder } from './folders.js'
import { t, word } from './i18n.js'
import { keep, kept } from './kept.js'
import { redraw, toast } from './state.js'
import { button, icon, select } from './ui.js'

/**
 * The choices for the next new session. They outlast a reload, as the draft that they go with does.
 * @type {Partial<Choice> & {cwd: string}}
 */
export const fresh = JSON.parse(sessionStorage.getItem('fresh') ?? 'null') ?? { cwd: '', ...kept('model', {}) }
addEventListener('pagehide', () => sessionStorage.setItem('fresh', JSON.stringify(fresh)))

/** Has new sessions use the default model again. */
export function forgetModel() {
  Object.assign(fresh, { provider: '', model: '', effort: '' })
  keep('model', {})
}

/** @param {{overview: Overview}} props */
export function workspacePicker({ overview }) {
  const known = new Set([overview.cwd, ...overview.sessions.map(session => session.header.cwd)])
  /** @param {string} cwd */
  function onchoose(cwd) {
    fresh.cwd = cwd
    redraw()
  }
  return h('div', { class: 'workspace' }, icon('folder'),
    h('input', {
      list: 'workspaces', value: fresh.cwd, placeholder: overview.cwd, spellcheck: false,
      'aria-label': t('Workspace'), title: t('A directory, or HOST:DIR to work over SSH'),
      oninput: event => onchoose(event.currentTarget.value),
    }),
    h('datalist', { id: 'workspaces' }, [...known].map(value => h('option', { value }))),
    button({ label: t('Browse…'), kind: 'plain', onclick: () => chooseFolder({ start: fresh.cwd, onchoose }) }))
}

/** @param {Parameters<typeof select>[0] & {kind?: string}} props */
const picker = ({ kind, ...props }) => h('span', { class: kind }, select(props), icon('chevron'))

/** @param {{overview: Overview, session: string, status?: Status}} props The session is empty for a new one. */
export function pickers({ overview: { models, presets, defaults }, session, status }) {
  if (session && !status) return null
  const own = status?.choice ?? fresh
  const { provider = '', model = '', effort } = own.model ? own : { ...defaults, effort: own.effort || defaults.effort }
  const preset = own.preset || defaults.preset
  const listed = models.find(other => other.provider === provider && other.id === model)
  const current = listed ?? { provider, id: model }
  const offered = listed ? models : [...models, current]
  const manyProviders = offered.some(other => other.provider !== provider)

  /** @param {Partial<Choice>} choice */
  async function choose(choice) {
    if (session) await act('choose', { session, ...choice })
    else Object.assign(fresh, choice)
    // This browser remembers the model. The default, which scripts use too, changes only when that is asked for.
    if (!session && !choice.preset) keep('model', { provider: fresh.provider, model: fresh.model, effort: fresh.effort })
    redraw()
  }

  async function makeDefault() {
    if (!await act('prefer', { provider, model, effort })) return
    forgetModel()
    toast(t('New sessions use {0}.', `${provider}/${model}`))
  }
  const isDefault = provider === defaults.provider && model === defaults.model
    && (effort || current.effort) === (defaults.effort || current.effort)

  return [
    picker({
      label: t('Model'),
      value: String(offered.indexOf(current)),
      options: offered.map(({ provider, id }, i) => [String(i), manyProviders ? `${provider}/${id}` : id]),
      onchoose: i => choose({ provider: offered[+i].provider, model: offered[+i].id, effort: '' }),
    }),
    current.efforts && picker({
      label: t('Effort'),
      value: effort || current.effort || '',
      options: current.efforts.map(name => [name, t('Effort: {0}', word(name))]),
      onchoose: effort => choose({ effort }),
    }),
    !session && !isDefault && button({ label: t('Make default'), kind: 'plain', onclick: makeDefault }),
    presets.length > 0 && picker({
      label: t('Permission'),
      kind: preset === 'danger-full-access' ? 'bad' : '',
      value: preset,
      options: [...new Set([...presets, preset])].map(name => [name, word(name)]),
      onchoose: preset => choose({ preset }),
    }),
  ]
}
