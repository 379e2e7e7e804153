"""The English that the parser knows: verbs, their objects, and the phrases that set a mood."""

from itertools import product


def word_set(text: str) -> frozenset[str]:
    """A list of words is easier to read and to extend as running text."""
    return frozenset(text.split())


def _by_word(**groups: str) -> dict[str, str]:
    return {word: group for group, words in groups.items() for word in words.split()}


def _by_phrase(**groups: str) -> dict[tuple[str, ...], str]:
    """Phrases are separated by commas, and `a|b` is either word."""
    return {
        words: group
        for group, phrases in groups.items()
        for phrase in phrases.split(",")
        for words in product(*(choice.split("|") for choice in phrase.split()))
    }


def _by_short_form(pairs: str) -> dict[str, tuple[str, ...]]:
    split = (pair.strip().partition("=") for pair in pairs.split(","))
    return {short: tuple(long.split()) for short, _, long in split}


# A verb's kind says what it does on its own; effects.py weighs it with its object.
VERBS = _by_word(
    tell="""explain tell describe define clarify elaborate advise recommend suggest teach talk chat
        brainstorm discuss justify eli5 spell imagine suppose guess say""",
    read="""read look check see show list find search grep view inspect review audit analyze analyse
        investigate examine explore research compare verify validate confirm scan browse count diff
        trace locate identify study skim evaluate assess measure summarize summarise recap plan
        think consider understand figure determine diagnose refer consult monitor watch recheck
        reread reverify query lookup fetch get cat ls tail estimate calculate compute proofread
        critique outline propose report gather visualize dig google visit navigate reproduce test
        retest lint typecheck profile benchmark ping poll wait give walk familiarize pwd screenshot
        access crosscheck peek probe survey rank triage""",
    edit="""add fix change update edit modify rename move replace refactor rewrite implement write
        make create use put insert append prepend extract inline split combine simplify improve
        optimize optimise convert port migrate upgrade downgrade bump set configure enable disable
        handle support allow include exclude wrap format reformat sort reorder reorganize
        restructure document comment uncomment annotate correct adjust tweak increase decrease
        reduce raise lower extend expand shorten trim rework redo redesign build generate regenerate
        scaffold develop design draft compose patch resolve address apply integrate connect wire
        hook expose export import pass return throw catch log print output display render hide
        center align resize cache store save copy duplicate swap switch toggle turn keep leave skip
        ignore limit restrict prevent ensure enforce require accept reject parse load initialize
        init setup mock stub translate rephrase reword polish tidy dedupe deduplicate consolidate
        unify normalize standardize flatten group filter mark label pin unpin commit stage unstage
        amend stash checkout branch rebase squash cherry-pick pull clone sync revert undo restore
        install reinstall download unzip zip compress archive backup mkdir touch mv cp chmod debug
        repair solve harden sanitize escape encode decode encrypt separate decouple isolate
        introduce provide populate fill seed attach link embed inject override overload subclass
        register bind map loop iterate exit abort break emit assert default treat prefer prefix
        indent capitalize bold highlight color style animate draw plot paginate throttle debounce
        memoize parallelize vectorize modernize deprecate gitignore bundle compile rebuild package
        containerize dockerize automate instrument localize incorporate adopt adapt customize reuse
        remember record note track assign prompt ask warn detect collect capture specify mention
        place position shrink widen enlarge crop rotate play pause resume mute unmute dim brighten
        remind schedule reschedule snooze wake shuffle lock unlock organize arrange prepare produce
        craft finalize finish complete tighten loosen relax speed silence suppress switch paste type
        click select choose pick scroll take bring let have help work tackle redirect serialize
        truncate round cast model train tune focus follow stick lose swallow hardcode reword revise
        refine refresh reload recreate avoid mirror bail slow activate disconnect replay speak
        begin""",
    run="""run rerun execute try retry start restart launch relaunch open spawn trigger invoke call
        kick spin boot serve dispatch delegate do perform repeat git npm npx pnpm yarn pip uv cargo
        docker kubectl pytest gh terraform sudo""",
    proceed="go proceed continue carry",
    remove="""remove drop clear clean cleanup strip prune discard reset cut rip scrap ditch empty
        flush uninstall overwrite cancel close stop shut dismiss omit eliminate""",
    destroy="""delete rm rmdir erase wipe purge destroy nuke kill pkill terminate trash shred revoke
        decommission teardown tear reboot shutdown deactivate unsubscribe ban""",
    send="""push force-push deploy redeploy publish republish release ship merge land send resend
        email mail post tweet retweet upload submit resubmit pay buy purchase order book reserve
        transfer refund charge donate sell withdraw deposit reply respond forward share notify
        message text dm invite announce broadcast promote rollback roll approve reopen file tag
        provision phone dial contact venmo inform alert unpublish backport renew subscribe freeze
        redeem rent
        repush""",
)

NOUNS = _by_word(
    # Making or changing one of these is seen by other people.
    remote="""pr prs mr mrs issue issues ticket tickets gist release releases github gitlab jira
        linear slack discord remote origin twitter linkedin upstream""",
    live="""prod production staging live dns cluster bucket buckets vm instance instances aws azure
        gcp s3 vercel netlify heroku pypi npm registry deploy deployment publish payment reservation
        booking appointment flight taxi cab hotel ride uber subscription _danger""",
    # Removing one of these loses something that no edit brings back.
    data="""file files folder folders directory directories dir dirs branch branches table tables
        database databases db data rows records backup backups repo repos repository worktree
        worktrees stash stashes volume volumes container containers images snapshot snapshots
        account accounts user users emails photos history everything disk drive partition logs docs
        documents process processes server service pod pods job jobs event events meeting changes
        commits tags downloads _path""",
    code="""import imports line lines comment comments function method methods class variable
        variables param parameter parameters argument arguments arg args flag option field fields
        property code logic check checks statement statements print prints logging button buttons
        link icon border padding margin footer section paragraph sentence word words text label
        whitespace spaces prefix suffix wrapper dependency dependencies warning warnings mention
        mentions reference references support feature fallback block todo todos docstring docstrings
        emoji emojis animation tooltip shadow type types call calls handler endpoint route component
        helper hook decorator assertion constant form entry column gap banner bullet alarm alarms
        _name""",
    # A program merges, sends and pushes these within itself.
    value="""dict dicts dataframe dataframes array arrays item id lock mutex json header
        headers functions classes""",
    # Each of these may be a whole file or a part of one.
    document="""action workflow skill checklist notes script template guide list lists config key
        keys""",
    checks="""test tests suite spec specs lint linter linters typecheck mypy pytest ruff eslint tsc
        clippy jest vitest coverage benchmark benchmarks review audit analysis smoke e2e status""",
    whole="""app application website site project codebase system platform game backend frontend
        entire whole scratch architecture framework engine compiler""",
)

FILLERS = word_set("""
    ok okay so also and but or then now just please actually well oh ah hmm hm um uh hey hi hello
    alright anyway anyways btw first firstly second secondly next finally lastly maybe perhaps
    simply kindly quickly carefully again instead otherwise additionally plus meanwhile afterwards
    cool great nice good perfect awesome excellent thanks sorry right fine no nope nah yes sure
    always only still really probably definitely basically honestly ideally manually properly
    temporarily completely fully immediately directly automatically explicitly thoroughly
    systematically briefly safely better claude codex gemini assistant alexa siri bro dude lol
    double re force hard bulk either both all _num _item
""")
ASSENT = word_set("""
    yes sure ok okay alright fine approved approve confirmed confirm agreed agree lgtm absolutely
    definitely correct proceed ahead continue good great perfect please
""")
REFUSAL = word_set("no nope nah not never cancel stop wait hold nevermind later skip")
DETERMINERS = word_set("""
    the a an this that these those my your our their its his her all any each every some another
    both
""")
PRONOUNS = word_set("it them this that these those me us everything him her one")
SUBJECTS = word_set("i we you it they he she there this that these those")
AUXILIARIES = word_set("""
    is are was were am be been does did has had will would can could should shall might must may
""")
PREPOSITIONS = word_set("""
    in on at for from with to of into inside under within by about via using as like per across
    without based regarding instead
""")
QUESTION_WORDS = word_set("what why how where which who when whose whether")
# After one of these, a word that could be a verb was the subject: "build failed".
PREDICATES = AUXILIARIES | word_set("""
    fails failed works worked looks looked seems seemed passes passed keeps takes took gives gave
    returns throws shows says crashes crashed hangs broke breaks went goes succeeded finished needs
    sounds gets got still of happens stopped
""")
CONJUNCTIONS = word_set("and then but or so also , plus otherwise")
FAULTS = word_set("""
    error errors bug bugs broken broke breaks fail fails failed failing failure failures crash
    crashes crashed crashing wrong incorrect incorrectly exception traceback hangs hanging freezes
    stuck missing blank undefined null nan segfault panic panics leak leaks leaking regression
    flaky slow timeout overlaps overlapping misaligned disappears disappeared flickers throws
    throwing weird garbled corrupted invalid unexpected denied refused _error
""")

# The words that open a clause, and the mood that they give it. The longest match wins.
OPENERS = _by_phrase(
    order="""lets, let us, go ahead, go and, make sure, be sure, remember to, feel free to, time to,
        do not forget, help me|us, assist me in|with, ensure you|to, make sure you|to, let me know,
        try to|and, start|begin by, your task|job|goal is, todo, task""",
    polite="""can|could|would|will you, would|do you mind, mind, are you able to, any chance,
        i was wondering if you could, do you think you can|could, think you can|could,
        i was hoping you can|could|would, if you could, any way you|we can|could,
        is there any|a way you can|could, can|could|may i ask you, would it be possible for you,
        i would appreciate it if you, why do not you|we""",
    proposal="""can|could we|u, can|could i get|have, how about we|you, shall we, why not,
        we|you can|could, we|you might|may want to, it would be good|nice|great|better|helpful,
        would be good|nice|great|better|helpful, is it possible for you to, would it be possible""",
    permit="""it is ok|okay|fine|safe to, its ok|okay|fine|safe to, ok|okay|fine|good|safe to,
        you are allowed|free|welcome to, you may, you have permission to""",
    need="""we|you should|must|need|gotta|want, we|you have to, need, needs to, gotta, must,
        we will need, you will need, we are going to, we would like, it is time to, you are to""",
    assigned="""consider the following pr|issue description, resolve|solve the following issue,
        we are currently solving the following issue""",
    wish="i want|need|wanna|prefer|require, i would like|love|prefer|rather|appreciate, want",
    forbid="""do not, never, no need, not yet, hold off, you|we should|must not, we|you do not need,
        i do not want, lets not, without, you do not have to, can|could you not""",
    desist="""try|remember not to, lets hold off, do nothing, ignore that|this|my, forget it|that,
        never mind, leave it, let it be""",
    deliberate="""should we|i|you|it|this|that|they|the|there|not, do|did we|i need|have|want,
        what about|if, how about, would it be, is it worth|better, do you think|recommend""",
    howto="""how do|can|would|should|could i|we|you|one, how to, can|could|may i,
        is there a|any way, is it possible, i want|need to know|understand, i wonder,
        i am wondering|curious, wondering, curious, any idea|ideas|thoughts|reason|suggestions,
        thoughts, do you know, i would like to know|understand,
        let me know what|how|why|if|whether|which, help me understand,
        not sure why|how|what|if|whether""",
    wh="""what, why, how, where, which, who, whose, how come,
        when is|are|was|were|do|does|did|will|would|can|should""",
    yesno="""is, are, was, were, am, does, did, has, will, would, can, could, any, anything,
        do i|we|you|they|these|those|people, do not you|we|i|they, have i|we|you|they""",
    own="""i will|shall|can|could|might|should|may, i am going|about|gonna, let me, we will,
        i plan|intend, i have to""",
    aside="""did|does|is|was|would|will|could|can not know|expect|matter|remember|realize|realise,
        would have, could|should be, what i|you|matters, which is why|fine, any of, note that,
        have not, must have been, see you, take care, nice|good|great work""",
    condition="if, when, once, after, before, unless, while, whenever, since, because, as soon as",
)
# These soften what follows without changing it.
HEDGES = _by_phrase(
    hedge="""i think|guess|believe|suppose|reckon|feel|said|mean|suggest, i feel like, for now,
        in that case, by the way, after|post that, if so|not|yes|possible|needed, thank you,
        if you do not mind, sounds|looks good|fine, one more thing, quick question, at least,
        that is fine, good job|catch,
        while you are at it, from now on, of course, as well, may be, i told|asked you to"""
)
# In an assistant's turn, what follows one of these is what it offers to do.
OFFERS = _by_phrase(
    offer="""shall|should|can|may i|we, want|like me to, i can|could|will|would|recommend|suggest,
        ready to, ok|okay to, go ahead and, proceed with|to, step is to, plan is to, this will,
        about to, like to, want to, need to"""
)

# Contractions, with or without the apostrophe, and shorthand.
SPELLINGS = _by_short_form("""
    dont=do not, doesnt=does not, didnt=did not, isnt=is not, arent=are not, wasnt=was not,
    werent=were not, cant=can not, cannot=can not, couldnt=could not, wont=will not,
    wouldnt=would not, shouldnt=should not, havent=have not, hasnt=has not, mustnt=must not,
    aint=is not, im=i am, ive=i have, i'd=i would, ill=i will, we'll=we will, we're=we are,
    weve=we have, we'd=we would, youre=you are, youve=you have, youll=you will, youd=you would,
    it's=it is, itd=it would, itll=it will, thats=that is, theres=there is, heres=here is,
    theyre=they are, whats=what is, wheres=where is, hows=how is, whos=who is, whys=why is,
    whens=when is, u=you, ur=your, r=are, pls=please, plz=please, pleas=please, plse=please,
    thx=thanks, ty=thanks, y=yes, yeah=yes, yep=yes, yup=yes, yea=yes, ya=yes, k=ok, kk=ok,
    wat=what, wht=what, nvm=never mind, idk=i do not know, teh=the, comit=commit,
    what'll=what will, what're=what are, how'd=how did, why'd=why did, n=and,
    lemme=let me, gimme=give me, &=and, &&=and, +=and, forcepush=force-push
    """)
