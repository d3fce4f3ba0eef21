// The form that a row's schema gives its config.
import { h } from './vendor/preact.js'
import { call, messageOf } from './api.js'
import { fieldList, refusal } from './blocks.js'
import { formDraft, setFormDraft } from './drafts.js'
import { t } from './i18n.js'
import { mayBeSecret } from './secrets.js'
import { redraw, toast } from './state.js'
import { form } from './ui.js'

/** By row, how its last save is going. @type {Map<string, {saving?: boolean, problem?: string}>} */
const saves = new Map()

/** @param {PluginRow} row */
export function settingsForm({ id, settings }) {
  if (!settings) return
  const draft = `settings:${id}`
  const { saving, problem } = saves.get(id) ?? {}
  const secrets = settings.filter(mayBeSecret).map(({ name }) => name)
  const typed = {
    /** @param {string} name */
    get: name => new Map(Object.entries(formDraft(draft))).get(name),
    /** @param {string} name @param {string} [text] */
    set: (name, text) => setFormDraft(draft, { ...formDraft(draft), [name]: text }, field => secrets.includes(field)),
  }
  // A draft may be older than the schema, and have fields that have since gone.
  const changed = settings.flatMap(({ name }) => {
    const text = typed.get(name)
    return text === undefined ? [] : [[name, text]]
  })

  async function save() {
    saves.set(id, { saving: true })
    redraw()
    try {
      await call('configure', { id, typed: Object.fromEntries(changed) })
      for (const [name, text] of changed) if (typed.get(name) === text) typed.set(name, undefined)
      saves.delete(id)
      toast(t('Saved'))
    } catch (error) {
      saves.set(id, { problem: messageOf(error) })
    }
    redraw()
  }

  return [
    h('h3', null, t('Settings')),
    form({ key: draft, class: 'fields row-settings', onsubmit: save },
      fieldList(settings, typed),
      problem && refusal(problem),
      h('button', { class: 'primary', disabled: saving || !changed.length }, t('Save'))),
  ]
}
