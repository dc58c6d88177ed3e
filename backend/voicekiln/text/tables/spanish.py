"""Spanish."""

import regex

from voicekiln.text.languages import is_american_spanish
from voicekiln.text.rules import Match
from voicekiln.text.tables.table import Table


class Spanish(Table):
    leading = """
        Sr.=señor, Sra.=señora, Srta.=señorita, Sres.=señores, Srs.=señores, Sras.=señoras, Dr.=doctor, Dra.=doctora,
        Dres.=doctores, D.=don, Dña.=doña, D.ª=doña, Prof.=profesor, Profa.=profesora, Lic.=licenciado,
        Lcdo.=licenciado, Lcda.=licenciada, Ing.=ingeniero, Arq.=arquitecto, Mtro.=maestro, Mtra.=maestra,
        Gral.=general, Cnel.=coronel, Tte.=teniente, Pdte.=presidente, Excmo.=excelentísimo, Excma.=excelentísima,
        Ilmo.=ilustrísimo, Mons.=monseñor, Sto.=santo, Sta.=santa, Av.=avenida, Avda.=avenida, Pza.=plaza, Pl.=plaza,
        C/=calle, Cra.=carrera, Ctra.=carretera, P.º=paseo, Blvd.=bulevar, Urb.=urbanización, Univ.=universidad,
        M.ª=María, Mª=María, p. ej.=por ejemplo, vs.=versus, P. D.=posdata
    """
    before_numbers = """
        p.=página, pág.=página, págs.=páginas, pp.=páginas, cap.=capítulo, art.=artículo, arts.=artículos, vol.=volumen,
        fig.=figura, núm.=número, n.º=número, nº=número, n°=número, n.°=número, nro.=número, #=número, s.=siglo,
        ss.=siglos, c/=cada, ext.=extensión, km=kilómetro, km.=kilómetro, C. P.=código postal, CP=código postal,
        apto.=apartamento, hab.=habitación, ~=aproximadamente, ej.=ejemplo, No.=número
    """
    abbreviations = """
        etc.=etcétera, Ud.=usted, Uds.=ustedes, Vd.=usted, Vds.=ustedes, EE. UU.=Estados Unidos, EEUU=Estados Unidos,
        CC. AA.=comunidades autónomas, JJ. OO.=Juegos Olímpicos, RR. HH.=recursos humanos, Bs. As.=Buenos Aires,
        a. C.=antes de Cristo, d. C.=después de Cristo, a. m.=a eme, p. m.=pe eme, am=a eme, pm=pe eme, AM=a eme,
        PM=pe eme, S. A.=ese a, S. L.=ese ele, Cía.=compañía, Ltda.=limitada, Hnos.=hermanos, aprox.=aproximadamente,
        tel.=teléfono, teléf.=teléfono, tfno.=teléfono, tlf.=teléfono, cel.=celular, dpto.=departamento,
        depto.=departamento, dcha.=derecha, izq.=izquierda, izda.=izquierda, s/n=sin número,
        máx.=máximo, mín.=mínimo, atte.=atentamente, admón.=administración, ed.=edición, pág.=página, págs.=páginas,
        núm.=número, n.º=número, nº=número, y/o=y o, c/u=cada uno
    """
    units = """
        hs=hour, hr=hour, hrs=hour, mins=minute, seg=second, gr=gram, grs=gram, kms=kilometer, lt=liter, lts=liter,
        cc=cubic-centimeter, UI=unidad internacional|unidades internacionales, comp.=comprimido|comprimidos,
        cáps.=cápsula|cápsulas, cda.=cucharada|cucharadas, cdas.=cucharada|cucharadas, cdta.=cucharadita|cucharaditas,
        uds.=unidad|unidades, ud.=unidad|unidades, dB=decibelio|decibelios, hab.=habitante|habitantes
    """
    scales = "M=millón|millones, mill.=millón|millones, k=mil|mil, K=mil|mil"
    currency_signs = "S/=PEN, S/.=PEN"
    cents = "*=centavo|centavos, EUR=céntimo|céntimos, PEN=céntimo|céntimos, GBP=penique|peniques"
    ordinal_suffixes = """
        º=masculine, °=masculine, o=masculine, er=masculine-adjective, ro=masculine, ero=masculine, do=masculine,
        to=masculine, mo=masculine, vo=masculine, no=masculine, ª=feminine, a=feminine, ra=feminine, era=feminine,
        da=feminine, ta=feminine, ma=feminine, va=feminine, na=feminine, os=masculine-plural, as=feminine-plural
    """
    parts = "3=tercio|tercios, 4=cuarto|cuartos, 5=quinto|quintos, 6=sexto|sextos, 8=octavo|octavos"

    function_words = r"""
        a al ahora allí ante antes aquí así aunque ayer bajo cada casi como cómo con contra cuando cuándo de del desde
        después donde dónde durante e el él ella ellas ellos en entonces entre era eran es es[aeo]s? est[aeo]s? está
        están estaba fue fueron ha había han hasta hay hoy las? les? los? luego más me menos mientras mis? muy nadie ni
        no nos nosotros nunca o otr[ao]s? para pero por porque pues que qué quien quién se según será si sí siempre sin
        sobre solo son sus? también te tiene tod[ao]s? tras tus? tú u un un[ao]s? y ya yo
    """
    articles = "el la del al su mi tu un una este esta nuestr[ao]"
    feminine_determiners = "las? unas estas esas otras"
    feminine = r"""
        \w+a \w+i[óo]n \w+[dt]ad \w+tud \w+umbre \w+(?:cie|rie) \w+tri(?:z|ces) base calle carne cárcel clase clave
        col cruz cruces dosis fase fiebre flor foto frase fuente gente imagen imágenes ley llave luz luces madre mano
        miel moto muerte mujer nariz nave noche nube nuez nueces parte pared piel raíz raíces raz[óo]n red sal sede
        señal sucursal tarde torre tribu vacante vez veces voz voces ave crisis tesis catedral capital labor
    """
    masculine = r"""
        (?:medio)?día mapa planeta cometa sofá tranvía \w+grama (?:probl|t|sist|po|esqu|dil|l|teor)ema idioma clima
        drama diploma síntoma aroma fantasma pijama (?!revista|entrevista|autopista|conquista)\w{3,}ista atleta policía
        poeta colega guardia indígena astronauta av?i[óo]n cami[óo]n guion gorri[óo]n paraguas tequila mega giga
    """
    adjectives = "gran grandes mejores peores mayores principales posibles"
    labels = """
        números? páginas? capítulos? artículos? habitación sala línea planta piso puerta andén vía nivel paso fase tipo
        grupo opción canal tomos? volumen partes? acto título anexo tabla figura día semana versión lección tema zona
        fórmula kilómetro calle temporada episodio ronda jornada terminal
    """
    ranks = "siglos?"
    letter_labels = "vitamina plan tipo grupo letra talla hepatitis opción clase serie rayos? bloque puerta"
    kings = """
        Abderramán Alejandro Alfonso Benedicto Carlos Clemente Eduardo Enrique Federico Felipe Fernando Francisco
        Gregorio Guillermo Inocencio Jaime Jorge José Juan León Luis Maximiliano Mohamed Moctezuma Napoleón Nicolás
        Pablo Pedro Pío Ramsés Ricardo Sancho
    """
    queens = "Ana Catalina Cleopatra Isabel Juana Margarita María Victoria"
    crowns = "rey papa emperador zar sultán faraón príncipe"
    large = "[mb]illón [mb]illones"
    codes = r"teléfono móvil celular fax whatsapp llam\w+ marque pin código clave dni"
    heat = "temperaturas? máximas? mínimas? frío calor fiebre horno ángulo gir[aeo]r? centígrados termómetro"
    date_leads = "el del al día desde hasta fecha"
    year_leads = "en año desde"
    time_leads = "las?"
    clock_words = "h hs hrs? horas?"

    and_, or_, to, between, of, per, over, times, versus = "y", "o", "a", "entre", "de", "por", "sobre", "por", "a"
    minus, comma, point, thousand, power = "menos", "coma", "punto", "mil", "elevado a"
    halves = ("medio", "media", "un medio")
    price = "{major} con {cents} {minor}"
    clock = ("{hour}", "{hour} {hours}", "{hour} y {minute}")
    ordinals_up_to = 10

    def __init__(self, language: str) -> None:
        super().__init__(language)
        self.first_day_is_ordinal = is_american_spanish(language)
        self.leading += ", Col.=colonia" * (self.region == "MX")  # elsewhere a cabbage

    def spell(self, number: int, form: str = "numbering") -> str:
        words = super().spell(number, form)
        # CLDR leaves the hundreds of thousands masculine.
        return regex.sub(r"ientos(?!.*illones)", "ientas", words) if form == "cardinal-feminine" else words

    def ordinal(self, number: int, match: Match, form: str = "") -> str:
        noun = self.noun_after(match)
        form = form or self.gender_at(match, noun)
        return super().ordinal(number, match, "masculine-adjective" if noun and form == "masculine" else form)
