package usage_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slurm-tfe/slurm-tfe/internal/usage"
)

// charge sets the prices, and lets hours pass.
func (s *scene) charge(p prices, hours time.Duration) {
	s.Cluster = priced(p)
	s.compare()
	s.wait(hours * 60)
}

func TestEachNodeCostsItsOwnPrice(t *testing.T) {
	s := newScene(t, noon)
	s.build("cpu1")
	s.charge(prices{"cpu1": 1, "cpu2": 10}, 10)
	same(t, "cost", *s.report().Cost, 10)
}

func TestEachPriceHoldsFromTheTimeAtWhichItWasSet(t *testing.T) {
	start := time.Date(2030, 1, 31, 22, 0, 0, 0, time.UTC)
	s := newScene(t, start)
	s.build("cpu1")
	s.charge(prices{"cpu1": 1}, 3)
	s.charge(prices{"cpu1": 10}, 1)
	s.Cluster = priced(prices{"cpu1": 1000}) // no reconcile has seen it yet
	same(t, "January", *s.reportOn(monthOf(start)).Cost, 2)
	february := s.reportOn(monthOf(s.At))
	same(t, "February", *february.Cost, 11)
	same(t, "its prices", february.Kinds[0].Prices, []usage.Price{{february.From, 1}, {start.Add(3 * time.Hour), 10}})
}

func TestTimeWithNoPriceTakesTheNextOneThatIsSet(t *testing.T) {
	s := newScene(t, noon)
	s.build("cpu1")
	s.charge(nil, 1)
	s.charge(prices{"cpu1": 1}, 1)
	s.charge(prices{"cpu2": 5}, 1)
	k := s.report().Kinds[0]
	same(t, "cost and unpriced hours", []float64{*k.Cost, k.UnpricedHours}, []float64{2, 1})
	s.charge(prices{"cpu1": 10}, 1)
	k = s.report().Kinds[0]
	same(t, "cost and unpriced hours", []float64{*k.Cost, k.UnpricedHours}, []float64{22, 0})
}

func TestThePricesGoOnWhileTheSettingHasAMistake(t *testing.T) {
	s := newScene(t, noon)
	s.build("cpu1")
	s.Prices, s.HasPrices = nil, false
	s.compare()
	s.wait(60)
	same(t, "cost", *s.report().Cost, 60)
}

func TestAPastPriceIsCorrectedInItsFile(t *testing.T) {
	s := newScene(t, noon)
	s.build("cpu1")
	s.charge(prices{"cpu1": 19}, 1)
	s.charge(prices{"cpu1": 1}, 1)
	path := filepath.Join(string(s.store), "usage-prices.json")
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(strings.Replace(string(data), `"hourly":19`, `"hourly":0.19`, 1)), 0o600))
	same(t, "cost", *s.report().Cost, 1.19)
}
