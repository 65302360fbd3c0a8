<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ urn("feed", region) }}</id>
  <title type="text">Videos in {{ region }}</title>
  <updated>{{ updated.isoformat() }}</updated>
  <author><name>sameframe</name></author>
  <link rel="self" href="feed.atom"/>
  <link rel="alternate" type="text/html" href="index.html"/>
{% for card in cards %}
  <entry>
    <id>{{ urn("video", card.video_id) }}</id>
    <title type="text">{{ card.title or card.video_id }}</title>
    <updated>{{ card.seen_at.isoformat() }}</updated>
  {% if card.published_at %}
    <published>{{ card.published_at.isoformat() }}</published>
  {% endif %}
  {% if card.channel_id %}
    <author><name>{{ card.channel_id }}</name></author>
  {% endif %}
  {% if card.video_url %}
    <link rel="alternate" href="{{ card.video_url }}"/>
  {% endif %}
  {% if pictures[card.video_id] %}
    <link rel="enclosure" href="{{ pictures[card.video_id] }}"/>
  {% endif %}
    <content type="text">{{ summary(card) }}</content>
  </entry>
{% endfor %}
</feed>
