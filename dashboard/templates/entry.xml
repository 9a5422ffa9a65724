<entry>
<id>urn:ulpgate:{{project}}:{{run}}</id>
<title>{{markup:title}}</title>
<updated>{{updated}}</updated>
<link href="{{link}}{{run}}"/>
<content type="text">{{markup:content}}</content>
</entry>
