// The form that changes a row's config and grants.
import { h } from './vendor/preact.js'
import { call, messageOf } from './api.js'
import { formDraft, setFormDraft } from './drafts.js'
import { t } from './i18n.js'
import { chosenGrants, grantList } from './install.js'
import { configMayBeSecret } from './secrets.js'
import { toast } from './state.js'
import { field, form } from './ui.js'

/** @param {{row: PluginRow}} props */
export function configureForm({ row }) {
  const { id, kind, config, rights, grants = [] } = row
  const name = `config:${id}`
  // A draft has what has been typed and not saved, the text that it began as, and why it was refused.
  const draft = formDraft(name), { problem } = draft
  const { shown = config, typed = config } = draft.typed === draft.shown ? {} : draft

  /** @param {import('./drafts.js').FormDraft} next */
  const setDraft = next => setFormDraft(name, next, () => configMayBeSecret(row, `${next.shown}\n${next.typed}`))

  /** @param {(name: string) => string} value @param {FormData} data */
  async function save(value, data) {
    const chosen = [...chosenGrants(rights, data), ...value('more') ? [value('more').trim()] : []]
    const regranted = chosen.length !== new Set(grants).size || chosen.some(grant => !grants.includes(grant))
    try {
      const edit = { id, ...typed !== shown && { config: typed, shown }, ...regranted && { grants: chosen } }
      const { disabled } = await call('patch', edit)
      setDraft({})
      toast(disabled ? t('Revoked. {0} cannot run without that, so it is now disabled.', id) : t('Saved'))
    } catch (error) {
      setDraft({ shown, typed, ...formDraft(name), problem: messageOf(error) })
    }
  }

  /** @param {{currentTarget: HTMLTextAreaElement}} event */
  const oninput = event => setDraft({ shown, typed: event.currentTarget.value, problem })

  const rows = Math.min(14, typed.split('\n').length + 1)
  return form({ class: 'fields configure', onsubmit: save },
    field({
      label: t('Config'),
      control: h('textarea', { name: 'config', class: 'mono', spellcheck: false, rows, value: typed, oninput }),
      hint: t('YAML or JSON. The keys that you change are saved to your patch file. So are comments, which show only there.'),
    }),
    kind === 'wasm' && h('div', { class: 'fields', key: grants.join() },
      grantList({ grants: rights }),
      field({ label: t('Another grant'), control: h('input', { name: 'more', placeholder: 'read:docs' }) })),
    problem && h('p', { class: 'problem', role: 'alert' }, problem),
    h('button', null, t('Save')))
}
