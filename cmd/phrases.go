package cmd

import (
	"strconv"
	"strings"
	"time"

	"notifyctl/internal/when"
)

func number[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// counted writes "1 contact" and "2 contacts".
func counted[N int | int64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ry"):
		noun = strings.TrimSuffix(noun, "y") + "ies"
	case strings.HasSuffix(noun, "ch"), strings.HasSuffix(noun, "ss"):
		noun += "es"
	default:
		noun += "s"
	}
	return number(n) + " " + noun
}

func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func moment(t *time.Time) string {
	if t == nil {
		return ""
	}
	return when.Time(*t)
}

func either(condition bool, ifSo, ifNot string) string {
	if condition {
		return ifSo
	}
	return ifNot
}

func textIf(condition bool, s string) string { return either(condition, s, "") }

// unlessZero is a count with its remark, or empty.
func unlessZero[N int | int64](n N, remark string) string { return textIf(n > 0, number(n)+remark) }

func joined(parts []string) string { return strings.Join(parts, ", ") }

// blocks draws a bar of which so many columns are filled.
func blocks(filled, width int64) string {
	return strings.Repeat("█", int(filled)) + strings.Repeat(" ", int(width-filled))
}
