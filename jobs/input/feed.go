package input

import (
	"cmp"
	"encoding/xml"
	"errors"
	"html"
	"strings"
	"time"

	"github.com/mmcdole/gofeed"
	"github.com/mmcdole/gofeed/atom"
	jsonfeed "github.com/mmcdole/gofeed/json"
)

var (
	// gofeed does not say whether a title or a summary is HTML. A lone tag in a title is its subject.
	titleMarkup = pattern(`</[a-zA-Z]\w*>|&#?\w+;`)
	textMarkup  = pattern(`</?[a-zA-Z][a-zA-Z0-9]*(?:\s[^<>]*)?/?>|&#?\w+;`)

	xmlDeclaration = pattern(`^\s*<\?xml[^>]*>`)
	xmlRoot        = pattern(`<([A-Za-z][\w:.-]*)`)
	entryStart     = pattern(`<(?:item|entry)(?:\s[^<>]*)?/?>`)
	aboutAttribute = pattern(`about=["']([^"']*)`)
)

// checkFeed reads RSS, Atom and JSON Feed.
func (s *source) checkFeed() (stream, error) {
	s.found.Format = "feed"
	content, err := s.readText("the feed", maxHeld)
	if err != nil {
		return nil, err
	}
	// The text is UTF-8 by now, whatever encoding it declares.
	content = xmlDeclaration().ReplaceAllStringFunc(content, func(declaration string) string {
		return strings.Repeat("\n", strings.Count(declaration, "\n"))
	})

	parser := gofeed.NewParser()
	parser.KeepOriginalFeed = true
	parser.RSSTranslator = &gofeed.DefaultRSSTranslator{DisableContentImageScan: true}
	feed, err := parser.ParseString(content)
	if err != nil {
		return nil, explainFeedError(err, content)
	}

	tags := entryTags(content, len(feed.Items))
	items := make([]Item, len(feed.Items))
	for i := range feed.Items {
		items[i], err = s.feedItem(feed, i, tags[i])
		if err != nil {
			return nil, err
		}
	}
	s.separateSharedIDs(items)
	return s.checked("feed", streamOf(items...))
}

func explainFeedError(err error, content string) error {
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		return faultf(syntax.Line, "the feed is damaged or cut short (%s); download it again", syntax.Msg)
	}
	if !errors.Is(err, gofeed.ErrFeedTypeNotDetected) {
		return faultf(0, "the feed is damaged or cut short (%.200s); download it again", err)
	}
	if root := xmlRoot().FindStringSubmatch(content); root != nil {
		return faultf(1, "this XML is <%.40s> and not an RSS or Atom feed; export it as CSV, XLSX or JSON", root[1])
	}
	return faultf(1, "this is not an RSS, Atom or JSON feed; download it again")
}

// entryTag is what gofeed does not keep of an entry's start tag.
type entryTag struct {
	line  int
	about string // its id in RSS 1.0
}

// entryTags returns zero values if it cannot match the tags to the entries.
func entryTags(content string, entries int) []entryTag {
	tags := make([]entryTag, entries)
	starts := entryStart().FindAllStringIndex(content, entries+1)
	if len(starts) != entries {
		return tags
	}

	line, counted := 1, 0
	for i, start := range starts {
		line += strings.Count(content[counted:start[0]], "\n")
		counted = start[0]
		about := lastGroup(aboutAttribute().FindStringSubmatch(content[start[0]:start[1]]))
		tags[i] = entryTag{line: line, about: html.UnescapeString(about)}
	}
	return tags
}

func (s *source) feedItem(feed *gofeed.Feed, index int, tag entryTag) (Item, error) {
	entry := feed.Items[index]
	title := cmp.Or(entry.Title, mediaText(entry, "title"))
	text := cmp.Or(entry.Content, entry.Description, mediaText(entry, "description"))
	if len(text) > maxItem {
		return Item{}, tooLarge(tag.line, "an entry", maxItem)
	}

	var titleErr, textErr error
	if titleMarkup().MatchString(title) {
		title, titleErr = htmlText(title)
	}
	if !isPlainText(feed, index) && textMarkup().MatchString(text) {
		text, textErr = htmlText(text)
	}
	if err := cmp.Or(titleErr, textErr); err != nil {
		return Item{}, faultf(tag.line, "%w", err)
	}

	id := cmp.Or(entry.GUID, tag.about)
	link := entry.Link
	if link == "" && strings.HasPrefix(id, "http") {
		link = id
	}
	enclosure := mainEnclosure(entry)
	return s.item(Feed, tag.line,
		"id", cmp.Or(id, link),
		"link", link,
		"title", title,
		"text", text,
		"date", entryDate(entry),
		"author", entryAuthor(entry),
		"enclosure", enclosure.URL,
		"enclosure_type", enclosure.Type,
	), nil
}

// isPlainText reports an entry whose feed says that its content is not HTML.
func isPlainText(feed *gofeed.Feed, index int) bool {
	switch original := feed.OriginalFeed().(type) {
	case *atom.Feed:
		content := original.Entries[index].Content
		return content != nil && content.Value != "" && (content.Type == "text" || content.Type == "text/plain")
	case *jsonfeed.Feed:
		return original.Items[index].ContentHTML == ""
	}
	return false
}

// mediaText returns an element of Media RSS, where a video's feed keeps its texts.
func mediaText(entry *gofeed.Item, name string) string {
	media := entry.Extensions["media"]
	found := media[name]
	for _, group := range media["group"] {
		found = append(found, group.Children[name]...)
	}
	if len(found) == 0 {
		return ""
	}
	return found[0].Value
}

// mainEnclosure returns the entry's recording, or else its first enclosure.
func mainEnclosure(entry *gofeed.Item) gofeed.Enclosure {
	for _, enclosure := range entry.Enclosures {
		if strings.HasPrefix(enclosure.Type, "audio/") {
			return *enclosure
		}
	}
	if len(entry.Enclosures) == 0 {
		return gofeed.Enclosure{}
	}
	return *entry.Enclosures[0]
}

// entryDate keeps the feed's own offset from UTC where it can; gofeed drops it.
func entryDate(entry *gofeed.Item) string {
	date := isoDate(cmp.Or(entry.Published, entry.Updated))
	parsed := cmp.Or(entry.PublishedParsed, entry.UpdatedParsed)

	_, err := time.Parse(time.RFC3339, date)
	if err == nil || parsed == nil || len(date) <= len(time.DateOnly) {
		return date
	}
	return parsed.Format(time.RFC3339)
}

func entryAuthor(entry *gofeed.Item) string {
	if entry.DublinCoreExt != nil && len(entry.DublinCoreExt.Creator) > 0 {
		return entry.DublinCoreExt.Creator[0]
	}
	if len(entry.Authors) == 0 {
		return ""
	}
	return cmp.Or(entry.Authors[0].Name, entry.Authors[0].Email)
}

// separateSharedIDs gives entries that differ but share an id, as some sites publish
// them, their link or title as id. A job would otherwise take them for one item.
func (s *source) separateSharedIDs(items []Item) {
	ownID := func(item Item) string { return cmp.Or(item.Fields["link"], item.Fields["title"]) }

	first := map[string]string{}
	shared := map[string]bool{}
	for _, item := range items {
		id := item.Fields["id"]
		earlier, seen := first[id]
		if !seen {
			first[id] = ownID(item)
		} else if id != "" && earlier != ownID(item) {
			shared[id] = true
		}
	}

	for _, item := range items {
		if id := item.Fields["id"]; shared[id] {
			s.warn(0, "different entries share the id (guid) %.80q, so each is known by its link or title", id)
			item.Fields["id"] = cmp.Or(ownID(item), id)
		}
	}
}
