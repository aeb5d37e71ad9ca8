<?xml version="1.0" encoding="utf-8"?>
<resources xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2">
    <!-- The first screen. -->
    <string name="welcome">Welcome back, <xliff:g id="name" example="Ana">%1$s</xliff:g>!</string>
    <string name="warning">Don\'t close the <b>last</b> window.\nYour work is not saved.</string>
    <string name="terms"><![CDATA[Read the <a href=\"%1$s\">new rules</a> first.]]></string>
    <string name="title">@string/warning</string>
    <string-array name="sizes">
        <item>Small picture</item>
        <item>"  Large picture"</item>
    </string-array>
    <plurals name="photos">
        <item quantity="one">You have %d photo.</item>
        <item quantity="other">You have %d photos.</item>
    </plurals>
</resources>
