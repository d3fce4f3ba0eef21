package deepseek

import (
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

// priceAt halves a peak price outside DeepSeek's peak hours. Chinese public holidays are
// off-peak too, but dsh has no calendar of them.
func priceAt(peak llm.Price, at time.Time) *llm.Price {
	at = at.UTC()
	isWeekend := at.Weekday() == time.Saturday || at.Weekday() == time.Sunday
	if hour := at.Hour(); !isWeekend && (hour >= 1 && hour < 4 || hour >= 6 && hour < 10) {
		return &peak
	}
	half := llm.Price{Input: peak.Input / 2, Output: peak.Output / 2}
	if peak.CacheRead != nil {
		half.CacheRead = new(*peak.CacheRead / 2)
	}
	return &half
}
