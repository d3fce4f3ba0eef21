package wire

import (
	"encoding/json"

	"github.com/dsh-go/dsh/runtime/abi"
)

// AddStatusItem adds a few words to the status line. The plugin is asked for them when they may have changed.
//
// Service: slots. Grant: panels.
const AddStatusItem abi.Hook[StatusItem, Scene, StatusText] = "slots.status"

// AddPanel adds a panel. The plugin is asked for its blocks while the user has it open.
//
// Service: slots. Grant: panels.
const AddPanel abi.Hook[Panel, Scene, []PanelBlock] = "slots.panel"

// AddAction serves the buttons and forms that name it, and answers with a line for the user.
//
// Service: slots. Grant: panels.
const AddAction abi.Hook[Named, ActionCall, string] = "slots.action"

// AddPage adds a page to the browser app, in a sandboxed frame, and answers its script's calls.
//
// Service: slots. Grant: pages.
const AddPage abi.Hook[FramedPage, json.RawMessage, json.RawMessage] = "slots.page"

// AddTheme adds a theme that the user can choose.
//
// Service: slots. Grant: none.
const AddTheme abi.Hook[Theme, abi.None, abi.None] = "slots.theme"

// RefreshSlots has the plugin's status items and panels drawn again, and tells its pages.
//
// Service: slots. Grant: none.
const RefreshSlots abi.Method[abi.None, abi.None] = "slots.refresh"

// StatusItem describes an entry of the status line.
type StatusItem struct {
	Name    string `json:"name"`
	Panel   string `json:"panel,omitzero" doc:"the plugin's panel that a click opens"`
	EveryMs int64  `json:"everyMs,omitzero" doc:"also draw it this often while it shows; at most once a second"`
	Usage   bool   `json:"usage,omitzero" doc:"give it the session's usage, and draw it when that changes; needs the grant usage"`
}

// StatusText is what a status item shows.
type StatusText struct {
	Text string `json:"text" doc:"one short line; the item is hidden while it is empty"`
	Tone string `json:"tone,omitzero" enum:"good,warn,bad"`
}

// Panel describes a panel.
type Panel struct {
	Name    string `json:"name"`
	Title   string `json:"title"`
	EveryMs int64  `json:"everyMs,omitzero" doc:"also draw it this often while it is open; at most once a second"`
	Usage   bool   `json:"usage,omitzero" doc:"give it the session's usage, and draw it when that changes; needs the grant usage"`
}

// Scene is what is on the screen that a slot is drawn for.
type Scene struct {
	Session string      `json:"session,omitzero" doc:"left out if no session is on the screen"`
	Usage   *SceneUsage `json:"usage,omitzero" doc:"for a slot that asked for it, if there is a session"`
}

// SceneUsage is what a session has spent.
type SceneUsage struct {
	Total         Spending   `json:"total" doc:"subagents included"`
	Turns         []Spending `json:"turns" doc:"the session's own requests in each of its last 50 finished turns, oldest first"`
	ContextTokens int        `json:"contextTokens"`
	ContextWindow int        `json:"contextWindow,omitzero"`
}

// Spending is tokens and their price.
type Spending struct {
	Turn         int      `json:"turn,omitzero"`
	InputTokens  int      `json:"inputTokens" doc:"cached tokens included"`
	CachedTokens int      `json:"cachedTokens"`
	OutputTokens int      `json:"outputTokens"`
	Cost         *float64 `json:"cost,omitzero" doc:"in US dollars; left out if a price is unknown"`
}

// PanelBlock is one part of a panel or a card. It has exactly one of its fields.
type PanelBlock struct {
	Markdown string   `json:"markdown,omitzero"`
	Table    *Table   `json:"table,omitzero"`
	Chart    *Chart   `json:"chart,omitzero"`
	Form     *Form    `json:"form,omitzero" doc:"not in a card"`
	Buttons  []Button `json:"buttons,omitzero" doc:"not in a card"`
}

// Table is rows of plain text. A column of numbers is aligned to the right.
type Table struct {
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
}

// Chart is one series of values.
type Chart struct {
	Title  string       `json:"title,omitzero"`
	Kind   string       `json:"kind,omitzero" enum:"bar,line" doc:"bar if left out"`
	Points []ChartPoint `json:"points"`
}

// ChartPoint is one value of a chart.
type ChartPoint struct {
	Label string  `json:"label"`
	Value float64 `json:"value"`
	Text  string  `json:"text,omitzero" doc:"how the value is written, such as $0.25"`
}

// Button calls an action.
type Button struct {
	Label  string `json:"label"`
	Action string `json:"action"`
	Value  string `json:"value,omitzero" doc:"tells the action which button it was"`
}

// Form is fields with the button that submits them.
type Form struct {
	Fields []FormField `json:"fields"`
	Submit Button      `json:"submit"`
}

// FieldKind is the sort of value that a field takes.
type FieldKind string

// The kinds of field.
const (
	TextField      FieldKind = "text"
	MultilineField FieldKind = "multiline"
	SecretField    FieldKind = "secret" // Its value is never shown.
	NumberField    FieldKind = "number"
	CheckboxField  FieldKind = "checkbox" // Its value is true or false.
	ChoiceField    FieldKind = "choice"
)

// FormField is one value that a form asks for.
type FormField struct {
	Name        string    `json:"name"`
	Kind        FieldKind `json:"kind,omitzero" enum:"text,multiline,secret,number,checkbox,choice" doc:"text if left out"`
	Label       string    `json:"label,omitzero" doc:"the name if left out"`
	Hint        string    `json:"hint,omitzero"`
	Placeholder string    `json:"placeholder,omitzero"`
	Value       string    `json:"value,omitzero" doc:"what it holds until the user changes it"`
	Options     []string  `json:"options,omitzero" doc:"for a choice"`
	Required    bool      `json:"required,omitzero"`
}

// ActionCall is one press of a button.
type ActionCall struct {
	Session string          `json:"session,omitzero" doc:"the one on the screen, whose agent is the calling agent"`
	Value   string          `json:"value,omitzero" doc:"the button's"`
	Fields  json.RawMessage `json:"fields" type:"object" doc:"a form's values by name, as strings, numbers and booleans; an empty number is left out"`
}

// FramedPage is an HTML document that runs in a sandboxed frame.
type FramedPage struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	HTML  string `json:"html" doc:"with its scripts, styles and images inline"`
}

// Theme is colours for a light screen, a dark one or both.
type Theme struct {
	Name  string   `json:"name"`
	Title string   `json:"title"`
	Light *Palette `json:"light,omitzero"`
	Dark  *Palette `json:"dark,omitzero"`
}

// Palette is colours written as #rrggbb. A terminal keeps its own backgrounds and text.
type Palette struct {
	Page    string `json:"page" doc:"the main background"`
	Surface string `json:"surface" doc:"the background of the sidebar and of code"`
	Text    string `json:"text"`
	Muted   string `json:"muted" doc:"text that matters less"`
	Accent  string `json:"accent"`
	Good    string `json:"good"`
	Warn    string `json:"warn"`
	Bad     string `json:"bad"`
}
