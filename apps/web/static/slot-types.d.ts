// What plugins add to the page. Each type mirrors a Go type of package slots or wire.

interface Slot { id: string; plugin: string; title: string }
interface ShownStatus extends Slot { text: string; tone?: 'good' | 'warn' | 'bad'; panel?: string; problem?: Message }
interface ShownPanel extends Slot { blocks: Block[]; loading?: boolean; problem?: Message }
interface ShownPage extends Slot { digest: string; revision: number }
type Palette = Record<'page' | 'surface' | 'text' | 'muted' | 'accent' | 'good' | 'warn' | 'bad', string>
interface Slots {
  tab: string; session: string
  status: ShownStatus[]; panels: Slot[]; pages: ShownPage[]; themes: Slot[]
  theme?: Slot & { light?: Palette; dark?: Palette }
  open?: ShownPanel
}

interface ChartPoint { label: string; value: number; text: string }
interface Chart { title?: string; kind: 'bar' | 'line'; points: ChartPoint[] }
interface PanelButton { label: string; action: string; value?: string }
interface FormField {
  name: string; label: string; kind: 'text' | 'multiline' | 'secret' | 'number' | 'checkbox' | 'choice'
  hint?: string; placeholder?: string; value?: string; options?: string[]; required?: boolean
}
interface Block {
  markdown?: MarkdownNode[]; chart?: Chart; form?: { fields: FormField[]; submit: PanelButton }; buttons?: PanelButton[]
}
interface Card { plugin: string; blocks: Block[]; problem?: string }
interface Press { tab: string; session: string; panel: string; action: string; value: string }

interface Frame { slots?: Slots }
interface Item { card?: Card }
interface PluginRow { settings?: FormField[] }
interface Methods {
  press: [Press & { typed: Record<string, string> }, Doc]
  theme: [{ id: string }, {}]
  page: [{ id: string }, Doc]
  pageCall: [{ id: string; message: unknown }, { message: unknown }]
  configure: [{ id: string; typed: Record<string, string> }, {}]
}
