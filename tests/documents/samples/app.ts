<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE TS>
<TS version="2.1">
<context>
    <name>Window</name>
    <message>
        <location filename="window.cpp" line="12"/>
        <source>Welcome back, %1!</source>
        <extracomment>The first screen.</extracomment>
        <translation type="unfinished"></translation>
    </message>
    <message>
        <source>&amp;Close the window</source>
        <comment>menu</comment>
        <translation type="unfinished"/>
    </message>
    <message numerus="yes">
        <source>You have %n photo(s).</source>
        <translation type="unfinished">
            <numerusform></numerusform>
        </translation>
    </message>
</context>
</TS>
