// Package clock compares times, and makes stored times fit a clock that has been set back.
package clock

import (
	"reflect"
	"time"
)

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Earlier returns the earlier of two times, of which it ignores one that is zero.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Rewind returns a copy of state in which no time is later than now. So what has happened is not in the future,
// and no wait grows by the difference. It finds every exported time by itself, and goes by two tags:
//
//	clock:"fixed"   the time is an appointment, or names something, and stays as it is
//	clock:"forget"  a time in the future becomes zero, as nobody knows how long ago it was
func Rewind[T any](state T, now time.Time) T {
	rewind(reflect.ValueOf(&state).Elem(), now, now)
	return state
}

// rewind replaces a map, a slice or a pointer before it changes what is inside, as those are shared.
func rewind(v reflect.Value, now, instead time.Time) {
	switch {
	case v.IsZero():
	case v.Type() == reflect.TypeFor[time.Time]():
		if at, _ := reflect.TypeAssert[time.Time](v); at.After(now) {
			v.Set(reflect.ValueOf(instead))
		}
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			switch tag := field.Tag.Get("clock"); {
			case !field.IsExported(), tag == "fixed":
			case tag == "forget":
				rewind(value, now, time.Time{})
			default:
				rewind(value, now, instead)
			}
		}
	case v.Kind() == reflect.Pointer:
		v.Set(rewound(v.Elem(), now, instead).Addr())
	case v.Kind() == reflect.Slice:
		own := reflect.MakeSlice(v.Type(), 0, v.Len())
		for _, element := range v.Seq2() {
			own = reflect.Append(own, rewound(element, now, instead))
		}
		v.Set(own)
	case v.Kind() == reflect.Map:
		own := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, element := range v.Seq2() {
			own.SetMapIndex(key, rewound(element, now, instead))
		}
		v.Set(own)
	}
}

func rewound(v reflect.Value, now, instead time.Time) reflect.Value {
	own := reflect.New(v.Type()).Elem()
	own.Set(v)
	rewind(own, now, instead)
	return own
}
