package usage

import (
	"cmp"
	"math"
	"slices"
)

// Decimals is how many a report's figures have. The last is less than a second of an hour.
const Decimals = 4

func round(x float64) float64 { return Round(x, Decimals) }

// Round keeps that many decimals.
func Round(x float64, decimals int) float64 {
	return math.Round(x*math.Pow10(decimals)) / math.Pow10(decimals)
}

// RoundParts rounds the parts of a total so that they add up to the rounded total.
// Those that are nearest to the next figure are rounded up, and the others down.
func RoundParts(parts []float64, total float64, decimals int) []float64 {
	scale := math.Pow10(decimals)
	rounded, order := make([]float64, len(parts)), make([]int, len(parts))
	for i, part := range parts {
		rounded[i], order[i] = math.Floor(part*scale), i
	}
	rest := func(i int) float64 { return parts[i]*scale - rounded[i] }
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(rest(b), rest(a)) })
	missing := int(math.Round(total*scale) - sum(rounded))
	for place, i := range order {
		switch {
		case place < missing:
			rounded[i]++
		case place >= len(order)+missing: // the parts had been rounded up before
			rounded[i] = max(rounded[i]-1, 0)
		}
		rounded[i] /= scale
	}
	return rounded
}

func sum[T seconds | int | float64](values []T) (total T) {
	for _, v := range values {
		total += v
	}
	return total
}
