// The choice of workspace, model, effort and permission.
import { h } from './vendor/preact.js'
import { act } from './api.js'
import { t, word } from './i18n.js'
import { redraw } from './state.js'
import { icon, select } from './ui.js'

/** The choices for the next new session. @type {Partial<Choice> & {cwd: string}} */
export const fresh = { cwd: '' }

/** @param {Overview} overview */
export function workspacePicker(overview) {
  const known = new Set([overview.cwd, ...overview.sessions.map(session => session.header.cwd)])
  return h('label', { class: 'workspace' }, icon('folder'),
    h('input', {
      list: 'workspaces', value: fresh.cwd, placeholder: overview.cwd, spellcheck: false, 'aria-label': t('Workspace'), title: t('Workspace'),
      oninput: event => { fresh.cwd = event.currentTarget.value },
    }),
    h('datalist', { id: 'workspaces' }, [...known].map(value => h('option', { value }))))
}

/** @param {Child} control */
const picker = (control, kind = '') => h('span', { class: kind }, control, icon('chevron'))

/** @param {Overview} overview @param {string} session empty for a new one @param {Status} [status] */
export function pickers({ models, presets, defaults }, session, status) {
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
    redraw()
  }

  return [
    picker(select({ label: t('Model'), value: String(offered.indexOf(current)),
      options: offered.map(({ provider, id }, i) => [String(i), manyProviders ? `${provider}/${id}` : id]),
      onchoose: i => choose({ provider: offered[+i].provider, model: offered[+i].id, effort: '' }) })),
    current.efforts && picker(select({ label: t('Effort'), value: effort || current.effort || '',
      options: current.efforts.map(name => [name, t('Effort: {0}', word(name))]),
      onchoose: effort => choose({ effort }) })),
    presets.length > 0 && picker(select({ label: t('Permission'), value: preset,
      options: [...new Set([...presets, preset])].map(name => [name, word(name)]),
      onchoose: preset => choose({ preset }) }), preset === 'danger-full-access' ? 'bad' : ''),
  ]
}
