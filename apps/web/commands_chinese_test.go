package web_test

import (
	"slices"
	"testing"

	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestCommandsAndChecksSpeakChinese(t *testing.T) {
	browser := startBrowser(t)
	p := serve(t, func(r *modeltest.Request) modeltest.Reply {
		if slices.Contains(r.ToolNames(), "structured_output") {
			return worker("complete", "Did it")
		}
		return modeltest.Say("done")
	}).open(browser)
	p.say("hello")
	p.see(".turn-end", "")
	p.eval(`() => { localStorage.setItem('language', 'zh'); dispatchEvent(new Event('storage')) }`)
	for _, step := range [][2]string{
		{"/model ", "可选："},
		{"/model a b c", "用法：/model"},
		{"/plan ", "计划模式已开启"},
		{"/plan off", "计划模式已关闭"},
		{"/goal ", "本会话没有目标。"},
		{"/goal --budget 1 --verify false tidy up", "预算用尽"},
		{"/goal ", "检查：false"},
		{"/goal another", "已有未完成的目标"},
	} {
		p.say(step[0])
		p.see("main", step[1])
	}
	p.say("/goal clear")
	p.gone(".goal")
	p.say("/ralph --max-rounds 1 --verify false make it pass")
	p.see(".check", "退出码 1")
	p.drop("x.wasm", toolModule("one", "tools", `{"method": "grants.want", "payload": "read:docs"}`))
	p.see(".adds li", "添加工具 one")
}
