package llm

import (
	"encoding/json"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// thinkingTags are the marks that models put around their thinking.
var thinkingTags = []struct {
	open, close string
	// prefilled means that a chat template may write the opening tag itself, so
	// that the reply holds only the closing one.
	prefilled bool
}{
	{"<think>", "</think>", true},
	{"<thinking>", "</thinking>", true},
	{"<seed:think>", "</seed:think>", true},
	{"[THINK]", "[/THINK]", true},
	{"◁think▷", "◁/think▷", true},
	{"<thought>", "</thought>", false},
	{"<reasoning>", "</reasoning>", false},
	{"<|channel>thought", "<channel|>", false},
	{"<|channel|>analysis<|message|>", "<|channel|>final<|message|>", true},
}

// sentenceGoesOn matches what follows a tag that is only talked about.
var sentenceGoesOn = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("^(?:[`'\",.;)]| \\p{Ll})")
})

// splitThinking parts a reply's text into the model's thinking and its answer.
func splitThinking(text string) (thinking, answer string) {
	const mostBlocks = 16
	for range mostBlocks {
		thought, rest, found := cutThought(text)
		if !found {
			break
		}
		thinking += strings.TrimSpace(thought)
		text = strings.TrimSpace(rest)
	}
	return thinking, text
}

// cutThought takes one block of thinking out of text.
func cutThought(text string) (thought, rest string, found bool) {
	for _, tag := range thinkingTags {
		if inside, ok := strings.CutPrefix(strings.TrimSpace(text), tag.open); ok {
			thought, rest, _ = strings.Cut(inside, tag.close)
			return thought, rest, true
		}

		before, after, closed := strings.Cut(text, tag.close)
		if !closed || !tag.prefilled || mentioned(before, after) || json.Valid([]byte(text)) {
			continue
		}
		lead, inside, opened := strings.Cut(before, tag.open)
		if !opened {
			return before, after, true
		}
		if strings.HasSuffix(lead, "\n") {
			return inside, lead + strings.TrimSpace(after), true
		}
	}
	return "", text, false
}

// mentioned reports whether the tag between two texts is quoted as code, or is
// a word of a sentence.
func mentioned(before, after string) bool {
	if strings.Count(before, "```")%2 == 1 && strings.Count(after, "```")%2 == 1 {
		return true
	}
	setApart := before != "" && strings.ContainsAny(before[len(before)-1:], " `'\"(")
	return setApart && sentenceGoesOn().MatchString(after)
}

// answerStream passes a reply's text on, but for the thinking that it opens with.
// Thinking with no opening tag cannot be told from an answer until it is over.
type answerStream struct {
	send    func(string)
	held    strings.Builder
	flowing bool // the answer has begun
}

func (s *answerStream) write(text string) {
	if s.flowing {
		s.send(text)
		return
	}

	s.held.WriteString(text)
	start := strings.TrimSpace(s.held.String())
	for _, tag := range thinkingTags {
		if strings.HasPrefix(tag.open, start) {
			return // it may yet become this tag
		}
		if !strings.HasPrefix(start, tag.open) {
			continue
		}

		_, answer, _ := strings.Cut(s.held.String(), tag.close)
		answer = strings.TrimLeftFunc(answer, unicode.IsSpace)
		s.flowing = answer != ""
		s.send(answer)
		return
	}

	s.flowing = true
	s.send(s.held.String())
}

// end sends what was held back as the possible start of a tag.
func (s *answerStream) end() {
	if !s.flowing {
		_, answer := splitThinking(s.held.String())
		s.send(answer)
	}
}
