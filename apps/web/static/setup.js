// The card that connects a model.
import { h } from './vendor/preact.js'
import { call, messageOf } from './api.js'
import { formDraft, setFormDraft } from './drafts.js'
import { t } from './i18n.js'
import { keep, kept } from './kept.js'
import { forgetModel } from './pickers.js'
import { changes, redraw, route, state, toast } from './state.js'
import { field, form, select } from './ui.js'

const local = 'local'
const card = {
  /** The provider whose form is open, once the person has chosen one. */
  provider: '',
  problem: '',
  trying: false,
  /** Each save makes a new form, which no longer holds the key. */
  saves: 0,
}

// The conversation that the person came from may be stuck for want of the model that they now connect.
// They may have opened Settings in another tab.
changes.addEventListener('route', () => route().session && keep('lastSession', route().session))

/** @param {Partial<typeof card>} change */
function update(change) {
  Object.assign(card, change)
  redraw()
}

/** @param {string} provider @param {(name: string) => string} value */
async function connect(provider, value) {
  update({ trying: true, problem: '' })
  try {
    const session = kept('lastSession', '')
    await call('setup', { provider, session, key: value('key'), baseURL: value('baseURL'), model: value('model') })
    forgetModel()
    setFormDraft('setup', {})
    update({ trying: false, saves: card.saves + 1 })
    toast(t('Saved'))
  } catch (error) {
    update({ trying: false, problem: messageOf(error) })
  }
}

/** @param {string} provider */
function draftFor(provider) {
  const draft = formDraft('setup')
  return draft.provider === provider ? draft : {}
}

/** The key is no part of a draft. @param {string} provider @param {Event} event */
function remember(provider, { target }) {
  if (!(target instanceof HTMLInputElement) || target.type === 'password') return
  setFormDraft('setup', { ...draftFor(provider), provider, [target.name]: target.value })
}

/** @param {{provider: Provider}} props */
function keyField({ provider: { name, keyName = '', keySource } }) {
  const label = name === local ? t('API key, if it needs one') : t('API key')
  if (keySource === 'env' && name !== local) {
    return h('p', { class: 'muted' }, t('The key comes from {0} in the environment.', keyName))
  }
  const placeholder = keySource ? t('Leave empty to keep the saved key') : ''
  const required = name !== local && !keySource
  return field({
    label,
    control: h('input', { id: 'key', name: 'key', type: 'password', autocomplete: 'off', required, placeholder }),
    hint: t('It is stored in your dsh home, where only you can read it, and is hidden from sandboxed agents.'),
  })
}

/** @param {{provider: Provider}} props */
const addressField = ({ provider: { baseURL = 'http://127.0.0.1:11434/v1' } }) => field({
  label: t('Address'),
  control: h('input', { name: 'baseURL', type: 'url', required: true, defaultValue: baseURL }),
  hint: t('Ollama, llama.cpp, vLLM or another OpenAI-compatible server.'),
})

/** @param {string} name */
const labelOf = name => name === local ? t('Local server') : name === 'deepseek-official' ? 'DeepSeek' : name

export function setupCard() {
  if (!state.overview) return null
  const { providers, defaults, needsKey, models } = state.overview
  const names = [...new Set(['deepseek-official', local, ...providers.map(({ name }) => name).sort()])]
  const name = [card.provider, formDraft('setup').provider ?? '', defaults.provider].find(wanted => names.includes(wanted)) ?? names[0]
  const provider = { name, model: '', ...providers.find(other => other.name === name), ...draftFor(name) }
  const oninput = (/** @type {Event} */ event) => remember(name, event)
  const model = h('input', { name: 'model', list: 'setup-models', required: true, defaultValue: provider.model })
  return h('section', { class: 'card setup' },
    h('header', { class: 'line' },
      h('h2', { class: 'grow' }, t('Connect a model')),
      select({
        label: t('Provider'),
        value: name,
        options: names.map(name => [name, labelOf(name)]),
        onchoose: provider => update({ provider, problem: '' }),
      })),
    !needsKey && h('p', { class: 'muted' }, t('New sessions use {0}.', `${defaults.provider}/${defaults.model}`)),
    form({ class: 'fields', key: `${name} ${card.saves}`, oninput, onsubmit: value => connect(name, value) },
      name === local && addressField({ provider }),
      keyField({ provider }),
      field({ label: t('Model'), control: model }),
      h('datalist', { id: 'setup-models' },
        models.filter(other => other.provider === name).map(({ id }) => h('option', { value: id }))),
      card.problem && h('p', { class: 'problem', role: 'alert' }, card.problem),
      h('button', { class: 'primary', disabled: card.trying }, card.trying ? t('Asking the model…') : t('Save'))))
}
