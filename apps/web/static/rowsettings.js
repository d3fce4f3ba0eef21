// The form that a row's schema gives its config.
import { h } from './vendor/preact.js'
import { call, messageOf } from './api.js'
import { fieldList, refusal } from './blocks.js'
import { t } from './i18n.js'
import { redraw, toast } from './state.js'
import { form } from './ui.js'

/** By row, what has been typed and not saved. @type {Map<string, {typed: Map<string, string>, problem: string, saving: boolean}>} */
const drafts = new Map()

/** @param {PluginRow} row */
export function settingsForm({ id, settings }) {
  if (!settings) return
  const draft = drafts.get(id) ?? { typed: new Map(), problem: '', saving: false }
  drafts.set(id, draft)

  async function save() {
    if (draft.saving) return
    const sent = [...draft.typed]
    Object.assign(draft, { saving: true, problem: '' })
    redraw()
    try {
      await call('configure', { id, typed: Object.fromEntries(sent) })
      for (const [name, value] of sent) if (draft.typed.get(name) === value) draft.typed.delete(name)
      toast(t('Saved'))
    } catch (error) {
      draft.problem = messageOf(error)
    }
    draft.saving = false
    redraw()
  }

  return [
    h('h3', null, t('Settings')),
    form({ key: 'settings', class: 'fields row-settings', onsubmit: save },
      fieldList(settings, draft.typed),
      draft.problem && refusal(draft.problem),
      h('button', { class: 'primary', disabled: draft.saving || !draft.typed.size }, t('Save'))),
  ]
}
