package trace

import (
	"strconv"
	"strings"
	"sync"
)

// The words here are English and German. In another language a source must use digits.

// numberWords maps a word to its number, so that "six shops" vouches for "6 shops".
var numberWords = sync.OnceValue(func() map[string]string {
	words := map[string]string{"dozen": "12", "hundred": "100", "hundert": "100", "thousand": "1000", "tausend": "1000"}
	number(words, "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 0, 1)
	number(words, "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn fünfzehn", 0, 1)
	number(words, "twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
	number(words, "zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig", 20, 10)
	return words
})

var monthNumbers = sync.OnceValue(func() map[string]string {
	months := map[string]string{}
	number(months, "january february march april may june july august september october november december", 1, 1)
	number(months, "jan feb mar apr may jun jul aug sep oct nov dec", 1, 1)
	number(months, "januar februar märz april mai juni juli august september oktober november dezember", 1, 1)
	return months
})

func number(into map[string]string, words string, first, step int) {
	for i, word := range strings.Fields(words) {
		into[word] = strconv.Itoa(first + i*step)
	}
}

// currencies maps each spelling to one name. All dollars share theirs, since $ does not say which.
var currencies = map[string]string{
	"€": "eur", "eur": "eur", "euro": "eur", "euros": "eur",
	"$": "dollar", "us$": "dollar", "usd": "dollar", "cad": "dollar", "aud": "dollar", "dollar": "dollar", "dollars": "dollar",
	"£": "gbp", "gbp": "gbp", "pound": "gbp", "pounds": "gbp",
	"¥": "jpy", "jpy": "jpy", "yen": "jpy",
	"₹": "inr", "inr": "inr", "rupees": "inr",
	"chf": "chf", "francs": "chf", "franken": "chf",
	"sek": "kr", "nok": "kr", "dkk": "kr", "kr": "kr",
	"pln": "pln", "zł": "pln",
}

// zeros maps a word that multiplies a number to its power of ten.
var zeros = map[string]int{"k": 3, "thousand": 3, "tausend": 3, "m": 6, "mio": 6, "million": 6, "millionen": 6, "bn": 9, "billion": 9, "mrd": 9}

// The words in a field's name that say what its bare number is.
var (
	moneyLabel   = pattern(`(?i)price|cost|amount|budget|total|fee|revenue|value|salary|rate|spend|balance|quote|due|mrr|eur|usd|gbp|preis|betrag|kosten|umsatz`)
	percentLabel = pattern(`(?i)percent|pct|%|discount|rate|share|margin|growth|vat|tax|rabatt|prozent`)
)
