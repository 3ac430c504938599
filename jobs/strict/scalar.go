package strict

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// scalar sets a string, a boolean, a duration or a number from its text.
func (w *decoding) scalar(text string, v reflect.Value, at place) (err error) {
	if at.expand && w.Getenv != nil {
		text, err = Expand(text, w.Getenv)
		if err != nil {
			return err
		}
	}

	switch {
	case v.Kind() == reflect.String:
		text, err = checkEnum(text, at.tag)
		v.SetString(text)
		return err
	case v.Kind() == reflect.Bool:
		b, ok := Bool(text)
		if !ok {
			return errors.New("expected true or false (yes, no, on and off work too)")
		}
		v.SetBool(b)
		return nil
	case v.Type() == reflect.TypeFor[time.Duration]():
		d, err := Duration(text)
		if err != nil {
			return err
		}
		v.SetInt(int64(d))
		return checkBounds(d.Seconds(), at.tag, "s")
	}
	return setNumber(text, v, at.tag)
}

func setNumber(text string, v reflect.Value, tag reflect.StructTag) error {
	n, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 64)
	switch {
	case err != nil || math.IsNaN(n) || math.Abs(n) > 1e15:
		return errors.New("expected a number; write digits with no unit, comma or currency sign")
	case v.CanFloat():
		v.SetFloat(n)
	case n != math.Trunc(n):
		return errors.New("expected a whole number")
	case v.CanInt():
		v.SetInt(int64(n))
	default:
		v.SetUint(uint64(n))
	}
	return checkBounds(n, tag, "")
}

// checkEnum holds text to a field's enum tag.
func checkEnum(text string, tag reflect.StructTag) (string, error) {
	if tag.Get("enum") == "" {
		return text, nil
	}

	values := strings.Split(tag.Get("enum"), ",")
	word := strings.ToLower(strings.TrimSpace(text))
	if b, ok := Bool(word); ok && !b && slices.Contains(values, "off") {
		word = "off" // also for no and false
	}

	switch {
	case slices.Contains(values, word):
		return word, nil
	case tag.Get("hint") != "":
		return text, fmt.Errorf("%s; use %s", tag.Get("hint"), either(values))
	case closest(word, values) != "":
		return text, fmt.Errorf("not one of %s; %s", strings.Join(values, ", "), Suggest(word, values))
	}
	return text, fmt.Errorf("no such value; use %s", either(values))
}

// checkBounds holds a number to a field's min and max tags.
func checkBounds(n float64, tag reflect.StructTag, unit string) error {
	if least, err := strconv.ParseFloat(tag.Get("min"), 64); err == nil && n < least {
		return fmt.Errorf("too small; use %v%s or more", least, unit)
	}
	if most, err := strconv.ParseFloat(tag.Get("max"), 64); err == nil && n > most {
		return fmt.Errorf("too large; use %v%s or less", most, unit)
	}
	return nil
}
