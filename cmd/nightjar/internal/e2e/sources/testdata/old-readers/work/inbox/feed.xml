<rss version="2.0"><channel>
<item><title>Owls</title><guid>1</guid><pubDate>Mon, 02 Mar 2026 10:00:00 PST</pubDate>
<enclosure url="https://example.com/1.mp3" type="audio/mpeg"/>
<description><![CDATA[<ul><li><p>They hunt at night.</ul>]]></description></item>
<item><title>Swifts &amp;amp; swallows</title><guid>2</guid><description>They hunt by day.</description></item>
</channel></rss>
