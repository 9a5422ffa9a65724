<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
<id>urn:ulpgate:{{project}}</id>
<title>{{project}}: changes on the main branch</title>
<updated>{{updated}}</updated>
<author><name>ulpgate</name></author>
<link rel="self" href="changes.atom"/>
<link href="{{home}}"/>
{{markup:entries}}</feed>
