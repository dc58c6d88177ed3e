"""Portuguese: Brazil's, unless the region is Portugal."""

from voicekiln.text.rules import Rule, rule
from voicekiln.text.tables.table import Table


class Portuguese(Table):
    leading = """
        Sr.=senhor, Sra.=senhora, Sr.ª=senhora, Srª=senhora, Srta.=senhorita, Srs.=senhores, Sras.=senhoras, Dr.=doutor,
        Dra.=doutora, Dr.ª=doutora, Drª=doutora, D.=dom|dona, Prof.=professor, Profa.=professora, Prof.ª=professora,
        Profª=professora, Eng.=engenheiro, Eng.º=engenheiro, Arq.=arquiteto, Pe.=padre, Gen.=general, Cel.=coronel,
        Dep.=deputado, Sen.=senador, Gov.=governador, Pres.=presidente, Exmo.=excelentíssimo, Exma.=excelentíssima,
        Ilmo.=ilustríssimo, S.=São|Santa, Sto.=santo, Sta.=santa, Av.=avenida, R.=rua, R. da=rua da, R. do=rua do,
        R. das=rua das, R. dos=rua dos, R. de=rua de, Al.=alameda, Pça.=praça, Rod.=rodovia, Trav.=travessa, Jd.=jardim,
        p. ex.=por exemplo, vs.=versus, obs.=observação, c/=com, p/=para, s/=sem
    """
    before_numbers = """
        p.=página, pp.=páginas, cap.=capítulo, art.=artigo, arts.=artigos, vol.=volume, fig.=figura, n.=número,
        #=número, ap.=apartamento, apt.=apartamento, apto=apartamento, apto.=apartamento, bl.=bloco, cel.=celular,
        km=quilômetro, ~=cerca de, §=parágrafo, séc.=século, sécs.=séculos
    """
    abbreviations = """
        etc.=et cétera, a. C.=antes de Cristo, d. C.=depois de Cristo, nº=número, n.º=número, n°=número, pág.=página,
        págs.=páginas, tel.=telefone, aprox.=aproximadamente, máx.=máximo, mín.=mínimo, Ltda.=limitada,
        Ltda=limitada, Lda.=limitada, Cia.=companhia, S. A.=esse a, S/A=esse a, V. Exa.=Vossa Excelência, ed.=edição,
        depto.=departamento, s/n=sem número, r/c=rés do chão, esq.=esquerdo, dto.=direito, Jr.=Júnior, e/ou=e ou,
        EUA=Estados Unidos, E. U. A.=Estados Unidos, q. b.=quanto baste, et al.=et al
    """
    units = """
        t=tonelada|toneladas, hs=hour, hr=hour, hrs=hour, seg=second, gr=gram, x=vez|vezes, dB=decibel|decibéis,
        UI=unidade internacional|unidades internacionais, cp=comprimido|comprimidos, comp.=comprimido|comprimidos,
        un.=unidade|unidades, hab.=habitante|habitantes, p. p.=ponto percentual|pontos percentuais
    """
    scales = "M=milhão|milhões, mi=milhão|milhões, bi=bilhão|bilhões, tri=trilhão|trilhões, k=mil|mil, K=mil|mil"
    cents = "*=centavo|centavos, EUR=cêntimo|cêntimos"
    ordinal_suffixes = "º=masculine, °=masculine, o=masculine, ª=feminine, a=feminine"
    parts = "3=terço|terços, 4=quarto|quartos, 5=quinto|quintos, 6=sexto|sextos, 8=oitavo|oitavos"

    function_words = """
        as? às? agora ainda ali antes aos? apenas após aqui assim até cada com como contra d[ao]s? de depois desde
        durante e é el[ae]s? em enquanto então entre era ess[ae]s? est[ae]s? está estão estava eu foi foram há hoje isso
        isto já lhes? mais mas me menos meu minha muito n[ao]s? não nem nós nunca os? onde ontem ou para pel[ao]s? pois
        por porque quando que quem são se sem sempre será seus? sim só sob sobre suas? também tem tod[ao]s? tudo uma?
        você
    """
    articles = "[ao] d[ao] n[ao] ao à pel[ao] seu sua meu minha noss[ao] uma? est[ae]"
    feminine_determiners = "[aà]s à das nas pelas umas estas essas outras"
    feminine = r"""
        \w+[aã] \w+(?:ção|ções|são|sões) \w+dade \w+age[mn] \w+ude \w+triz \w+(?:cie|rie) árvore ave base carne chave
        classe colher cor cruz dor dose equipe fase flor fonte foto frase frente lei luz mãe mão morte moto mulher noite
        noz nuve[mn] orde[mn] parede parte ponte quest(?:ão|ões) raz(?:ão|ões) rede regi(?:ão|ões) reuni(?:ão|ões) sede
        suíte tarde torre vez voz irmã estante lente semente capita(?:l|is) image[mn] raiz raízes
    """
    masculine = r"""
        dia mapa planeta cometa sofá \w*grama (?:probl|t|sist|po|esqu|cin|dil|telefon)ema idioma clima drama diploma
        sintoma pijama (?!revista|entrevista|conquista)\w{3,}ista atleta poeta colega guarda coraç(?:ão|ões) giga mega
    """
    adjectives = "grandes? melhores piores maiores principais possíveis"
    labels = """
        números? páginas? capítulos? artigos? quarto sala linha porta portão plataforma nível passo fase tipo grupo
        opção canal tomos? volume partes? ato título anexo tabela figura dia semana versão lição zona fórmula
        temporada episódio terminal apartamento bloco
    """
    ranks = "séculos?"
    letter_labels = "vitamina plano tipo grupo letra tamanho hepatite opção classe série raios? bloco"
    kings = """
        Afonso Alexandre Bento Carlos Clemente Eduardo Fernando Fe?i?lipe Francisco Gregório Guilherme Henrique João
        Jorge José Leão Luís Manuel Napoleão Nicolau Paulo Pedro Pio Ramsés Ricardo Sancho Sebastião
    """
    queens = "Ana Catarina Cleópatra Eli[sz]abete? Elizabeth Isabel Joana Maria Vitória"
    crowns = "rei papa imperador czar sultão faraó príncipe dom"
    large = "(?:m|b|tr)ilh(?:ão|ões)"
    codes = r"telefone celular telemóvel fax whatsapp lig\w+ pin senha código cep cpf cnpj nif"
    heat = "temperaturas? máximas? mínimas? frio calor febre forno ângulo gir[ae]r? centígrados term[ôó]metros?"
    date_leads = "dia em até desde data"
    year_leads = "em ano desde"
    time_leads = "[aà]s das"
    clock_words = "h hs hrs? horas? min m"

    and_, or_, to, between, of, per, over, times, versus = "e", "ou", "a", "entre", "de", "por", "por", "por", "a"
    minus, comma, point, thousand, power = "menos", "vírgula", "ponto", "mil", "elevado a"
    halves = ("meio", "meia", "um meio")
    clock = ("{hour} {hours}", "{hour} {hours}", "{hour} {hours} e {minute}")
    ordinals_up_to = 10
    own_numbers = "PT"

    def __init__(self, language: str) -> None:
        super().__init__(language)
        self.first_day_is_ordinal = self.region != "PT"

    def first_rules(self) -> list[Rule]:
        return [
            rule(r"\b(\d\d?)/\1(?= ?h)", r"\1 em \1"),  # a dose "de 8/8 h"
            rule(r"(?<=(?<![\w.,])\d)(?!(?<=4)x4) ?x ?(?=\d\b(?![.,]\d| ?(?:c?m\b|metros|=)))", " a "),  # a score
        ]

    def spell(self, number: int, form: str = "numbering") -> str:
        return super().spell(number, form).replace("um mil milh", "mil milh", number < 2 * 10**9)
