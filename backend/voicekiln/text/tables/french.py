"""French."""

from voicekiln.text.rules import ROMAN, Match, Rule, roman_value, rule
from voicekiln.text.tables.table import Table


class French(Table):
    leading = """
        M.=monsieur, M. le=monsieur le, M. de=monsieur de,
        M. et=monsieur et, MM.=messieurs, Mr.=monsieur, Mme=madame, Mmes=mesdames,
        Mlle=mademoiselle, Mlles=mesdemoiselles, Dr=docteur, Dre.=docteure, Pr.=professeur, Prof.=professeur,
        Me.=maître, Mgr=monseigneur, St=saint, Ste=sainte, av.=avenue, bd=boulevard, boul.=boulevard, pl.=place,
        fg=faubourg, p. ex.=par exemple, c.-à-d.=c'est-à-dire, càd=c'est-à-dire, cf.=voir, vs=versus, env.=environ,
        P.-S.=post-scriptum
    """
    before_numbers = """
        p.=page, pp.=pages, chap.=chapitre, ch.=chapitre, art.=article, vol.=volume, t.=tome, fig.=figure, al.=alinéa,
        #=numéro, app.=appartement, apt.=appartement, ~=environ, ex.=exemple
    """
    abbreviations = """
        etc.=etcétéra, av. J.-C.=avant Jésus-Christ, apr. J.-C.=après Jésus-Christ, ap. J.-C.=après Jésus-Christ,
        n°=numéro, nº=numéro, tél.=téléphone, s. v. p.=s'il vous plaît, svp=s'il vous plaît,
        SVP=s'il vous plaît, stp=s'il te plaît, rdv=rendez-vous, RDV=rendez-vous, Cie=compagnie, éd.=édition,
        bât.=bâtiment, appt=appartement, arr.=arrondissement, par ex.=par exemple, É.-U.=États-Unis, et/ou=et ou
    """
    units = """
        mn=minute, sec=second, gr=gram, ko=kilobyte, Mo=megabyte, Go=gigabyte, To=terabyte, j=day, dB=décibel|décibels,
        UI=unité internationale|unités internationales, cp=comprimé|comprimés, hab.=habitant|habitants, x=fois|fois,
        c. à s.=cuillère à soupe|cuillères à soupe, c. à c.=cuillère à café|cuillères à café,
        c. à soupe=cuillère à soupe|cuillères à soupe, c. à café=cuillère à café|cuillères à café,
        pers.=personne|personnes
    """
    scales = "M=million|millions, Md=milliard|milliards, Mds=milliard|milliards, k=mille|mille, K=mille|mille"
    cents = "*=centime|centimes, USD=cent|cents, CAD=cent|cents, GBP=penny|pence"
    ordinal_suffixes = """
        er=masculine, re=feminine, ère=feminine, ere=feminine, ers=masculine-plural, res=feminine-plural,
        ères=feminine-plural, e=masculine, è=masculine, ème=masculine, eme=masculine, ième=masculine,
        es=masculine-plural, èmes=masculine-plural
    """
    parts = "3=tiers|tiers, 4=quart|quarts, 5=cinquième|cinquièmes, 6=sixième|sixièmes, 8=huitième|huitièmes"
    elisions = "de=d'"

    function_words = """
        a à alors après au aujourd aussi aux avait avant avec c ça car ce cela ces cet cette chaque chez comme comment
        contre d dans de depuis des dès donc du elles? en ensuite entre est et était fut hier ici ils? je jamais l la
        le les leurs? lorsque ma mais mes moins mon n ne ni non nos notre nous on ont ou où oui par pas pendant plus
        pour pourquoi puis qu quand que qui s sa sans se sera ses si son sont sous sur toujours tous tout très tu un une
        vers vos votre vous y
    """
    articles = "le la l du au son sa un une ce cette"
    feminine = r"""
        \w+e \w+[stx]ion \w+(?:té|tié) \w+aison boisson chanson clé cour dent eau façon faim fin fleur fois forêt leçon
        loi main mer mort nuit part peau photo moto radio région réunion souris télé vidéo voix noix couleur erreur sœur
        valeur opinion maman prison
    """
    masculine = r"""
        (?!page|image|plage|cage)\w+age \w+(?:ège|isme|mètre|phone|scope|cle|aire|iste|ème) \w*(?:gramme|litre|mètre)
        \w*(?:are|cube|homme|père|frère) acte adulte arbre article câble cadre calque carré centime centre chapitre
        chiffre code comité compte côté couple crime dimanche dixième domaine doute élève ensemble été exemple exercice
        fleuve foie genre geste groupe incendie kilo légume litre livre lycée manque masque membre meuble ministre
        modèle module monde musée nombre ordre organe poste programme rêve risque rôle service signe site stade sucre
        terme texte thé titre tome traité trimestre semestre tube type véhicule ventre verre volume litige mille
        badge beurre blâme bénéfice cadavre camarade capitaine chèque chêne cidre cierge cirque coffre
        collègue commerce conte contrôle costume crâne diplôme divorce drame échange espace gîte grade guide
        immeuble indice insecte juge lustre maire maître malade mélange mensonge moustique navire oncle ongle
        parapluie pétale peigne pilote prêtre prince principe proverbe refuge régime remède repère
        reste rythme sacrifice singe sourire squelette style symbole symptôme théâtre tigre vase
        âne ange peuple disque casque timbre
    """
    adjectives = "autres? jeunes? simples? mêmes?"
    labels = """
        numéros? pages? chapitres? articles? chambre salle ligne porte quai voie niveau étape phase type groupe option
        tomes? volume parties? acte scène titre livre annexe tableau figure jour semaine version leçon zone formule
        saison épisode terminal alinéa
    """
    letter_labels = "vitamine plan type groupe lettre taille hépatite option classe série rayons? bâtiment porte"
    kings = """
        Albert Alexandre Baudouin Benoît Charles Clément Édouard Ferdinand François Frédéric Georges? Grégoire Guillaume
        Hassan Henri Jacques Jean Léon Léopold Louis Mohammed Napoléon Nicolas Paul Philippe Pie Pierre Ramsès Richard
    """
    queens = "Anne Catherine Cléopâtre [ÉE]li[sz]abeth Isabelle Marguerite Marie Victoria"
    crowns = "roi pape empereur tsar sultan pharaon prince"
    large = "millions? milliards?"
    codes = r"téléphone portable fax appel\w+ composez pin digicode"
    date_leads = "le du au"
    year_leads = "en an depuis"
    clock_words = "h heures?"

    and_, or_, to, between, of, per, over, times, versus = "et", "ou", "à", "entre", "de", "par", "sur", "fois", "à"
    minus, comma, point, thousand, power = "moins", "virgule", "point", "mille", "puissance"
    halves = ("un demi", "une demie", "un demi")
    price = "{major} {bare}"
    clock = ("{hour} {hours}", "{hour} {hours}", "{hour} {hours} {minute}")
    plural_ending = "[sx]"
    own_numbers = "BE CH"

    def first_rules(self) -> list[Rule]:
        return [
            rule(rf"\b(?![LC]\p{{Ll}})({ROMAN})(?=(?:e|ème|eme|è)s?\b|(?<=\bI)(?:er|è?re)\b)", _digits),
            rule(rf"\b(?=[ivx]+(?:e|ème) siècle)(?i:({ROMAN}))", _digits),
            rule(r"(?<=\b[12])m(?=\d\d\b)", " m "),  # a height
            rule(r"\b2n?d(?=e?s?\b)", "second"),
            rule(r"(?<=\d(?:e|ème) )s\.", "siècle"),
        ]

    def spell(self, number: int, form: str = "numbering") -> str:
        return super().spell(number, form).replace("-et-", " et ")  # with hyphens, espeak makes no liaison after it


def _digits(numeral: Match) -> str:
    return str(roman_value(numeral[1].upper()))
