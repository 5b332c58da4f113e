package config

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/slurm-tfe/slurm-tfe/internal/hostlist"
	"github.com/slurm-tfe/slurm-tfe/internal/yamlfile"
)

// Rate is an entry of the prices setting.
type Rate struct {
	Nodes  hostlist.Set
	Hourly float64 // for one node
	Where  string  // file:line
}

func (r Rate) String() string { return fmt.Sprintf("%s %g", r.Nodes, r.Hourly) }

// Unpriced returns the nodes that Slurm may power up and down, and that have no price. Slurm never suspends
// the excluded ones.
func (c *Config) Unpriced(excluded hostlist.Set) hostlist.Set {
	if c.Slurm == nil {
		return nil
	}
	nodes := c.Slurm.CloudNodes
	if len(nodes) == 0 {
		nodes = c.Slurm.Nodes
	}
	for _, r := range c.Prices {
		nodes = nodes.Without(r.Nodes)
	}
	return nodes.Without(excluded)
}

const (
	priceExample = `write the price of one node for an hour, as in prices: {'gpu[1-4]': 3.06, 'node[1-40]': 0.19}`
	currency     = `([A-Z]{0,2}[$€£¥₹₩]|[A-Z]{3})?`
)

var (
	price = regexp.MustCompile(`^` + currency + ` ?(\d{1,9}(?:[.,]\d+)?(?:e-\d\d)?|\.\d+) ?` + currency +
		`(?: ?(?:/|per) ?(?:h|hr|hour))?$`)
	thousands = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}$`)
	digits    = regexp.MustCompile(`^\d+( |$)`)
)

func readPrices(e yamlfile.Entry, into *Config) error {
	if err := checkTotal(KeyPrices, pricedHostlists(e)); err != nil {
		return badEntry(e, err)
	}
	var rates []Rate
	var money string
	for _, item := range e.Items() {
		if !item.IsMapping() {
			const problem = "prices must give each hostlist its price, after a colon and a space"
			return badEntry(item, advise(problem, priceExample))
		}
		for _, field := range item.Children() {
			rate, unit, err := readRate(field)
			money = cmp.Or(money, unit)
			if unit != "" && unit != money {
				err = advise(fmt.Sprintf("this price is in %s, but an earlier one is in %s", unit, money),
					"give all prices in one currency")
			}
			err = cmp.Or(err, rate.conflict(rates))
			if err != nil {
				return badEntry(field, err)
			}
			rates = append(rates, rate)
		}
	}
	into.Prices = rates
	return nil
}

func pricedHostlists(e yamlfile.Entry) (lists []string) {
	for _, item := range e.Items() {
		for _, field := range item.Children() {
			lists = append(lists, field.Key)
		}
	}
	return lists
}

func readRate(field yamlfile.Entry) (rate Rate, unit string, err error) {
	values, _ := field.Strings() // what is not text is no price
	if len(values) == 0 && digits.MatchString(field.Key) {
		return rate, "", advise("a price has a comma, which ends a value inside {...}",
			"write it with a point, as in 3.06")
	}
	nodes, err := hostlist.Expand(field.Key)
	if err != nil {
		return rate, "", err
	}
	m := price.FindStringSubmatch(strings.Join(values, ";"))
	switch {
	case m == nil || len(nodes) == 0:
		return rate, "", advise(fmt.Sprintf("the price of %q is not a number for an hour", nodes), priceExample)
	case thousands.MatchString(m[2]):
		return rate, "", advise(fmt.Sprintf("the price %s can be read in two ways", m[2]),
			fmt.Sprintf("write %s or %s", strings.Replace(m[2], ",", ".", 1), strings.Replace(m[2], ",", "", 1)))
	}
	hourly, err := strconv.ParseFloat(strings.Replace(m[2], ",", ".", 1), 64)
	return Rate{Nodes: nodes, Hourly: hourly, Where: field.Where}, cmp.Or(m[1], m[3]), err
}

var (
	amount = regexp.MustCompile(`^` + currency + ` ?(\d[\d ,.'_]*?) ?` + currency + `(?: ?(?:/|per|a) ?month)?$`)
	// A budget has no third decimal, so three digits after a comma are thousands.
	groupedAmount = regexp.MustCompile(`^([1-9]\d{0,2}(?:[ ,'_]\d{3})+|\d{1,12})(?:[.,](\d\d?))?$`)
)

func checkBudget(value string) (string, error) {
	var parts []string
	if m := amount.FindStringSubmatch(value); m != nil {
		parts = groupedAmount.FindStringSubmatch(m[2])
	}
	if parts == nil {
		return "", advise("is not an amount", "write the cost of a month in the currency of prices, as in budget: 2000")
	}
	return strings.NewReplacer(" ", "", ",", "", "'", "", "_", "").Replace(parts[1]) + "." + cmp.Or(parts[2], "0"), nil
}

func (r Rate) conflict(earlier []Rate) error {
	for _, other := range earlier {
		if both := r.Nodes.Filter(other.Nodes.Has); len(both) > 0 && r.Hourly != other.Hourly {
			problem := fmt.Sprintf("the price of %s is %g here, but %g at %s",
				both, r.Hourly, other.Hourly, other.Where)
			return advise(problem, "list each node only once")
		}
	}
	return nil
}
